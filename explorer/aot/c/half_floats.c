
/* The top half of a float, not rounded, as Triton's launcher passes a bf16. */
static inline uint16_t tt_bf16(float value) {
  union { float real; uint32_t bits; } single = {value};
  return single.bits >> 16;
}

/* The bits of the nearest fp16. */
static inline uint16_t tt_fp16(double value) {
  const int fraction = 10;
  union { double real; uint64_t bits; } wide = {value};
  uint64_t sign = wide.bits >> 48 & 0x8000, infinity = 0x7fff >> fraction << fraction;
  uint64_t digits = (wide.bits & ((1ull << 52) - 1)) | 1ull << 52;
  int exponent = (int)(wide.bits >> 52 & 0x7ff) - 1023 + (1 << (14 - fraction)) - 1;
  int lost = 52 - fraction + (exponent < 1 ? 1 - exponent : 0);
  if (value != value) return 0x7fff;
  if (lost > 54) return sign;
  digits = (digits + (1ull << (lost - 1)) - 1 + (digits >> lost & 1)) >> lost;
  digits += exponent > 1 ? (uint64_t)(exponent - 1) << fraction : 0;
  return sign | (digits < infinity ? digits : infinity);
}

/* A CPU takes such bits in the low half of a float's register. */
static inline float tt_as_float(uint16_t bits) {
  union { uint32_t bits; float real; } boxed = {0xffff0000u | bits};
  return boxed.real;
}
