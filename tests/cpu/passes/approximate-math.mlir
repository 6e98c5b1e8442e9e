// Writes f32 elementary functions as polynomials, which vectorise where a call of the C library cannot.

// CASE: exp becomes a polynomial times a power of two
func.func @apply(%x: f32) -> f32 {
  %result = math.exp %x : f32
  return %result : f32
}
// CHECK: math.fma
// CHECK: %exponent_bits = arith.shli ..., %c23
// CHECK: arith.bitcast %exponent_bits : i32 to f32
// COUNT-0: math.exp

// CASE: the other elementary functions become polynomials too
func.func @others(%x: f32) -> f32 {
  %0 = math.exp2 %x : f32
  %1 = math.log %0 : f32
  %2 = math.log2 %1 : f32
  %3 = math.tanh %2 : f32
  %4 = math.erf %3 : f32
  %5 = math.sin %4 : f32
  %6 = math.cos %5 : f32
  return %6 : f32
}
// CHECK: math.fma
// COUNT-0: math.exp
// COUNT-0: math.log
// COUNT-0: math.tanh
// COUNT-0: math.erf
// COUNT-0: math.sin
// COUNT-0: math.cos

// CASE: exp of an f64
// UNCHANGED: The polynomials are only as accurate as an f32.
func.func @apply(%x: f64) -> f64 {
  %result = math.exp %x : f64
  return %result : f64
}
