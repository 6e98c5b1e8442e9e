// Calls the C library for erf, the one function of Triton's that LLVM has no intrinsic for.

// CASE: an f32 calls erff
func.func @apply(%x: f32) -> f32 {
  %result = math.erf %x : f32
  return %result : f32
}
// CHECK:      %result = ...call @erff(%x) : (f32) -> f32
// CHECK-NEXT: return %result

// CASE: an f64 calls erf
func.func @apply(%x: f64) -> f64 {
  %result = math.erf %x : f64
  return %result : f64
}
// CHECK: call @erf(%x) : (f64) -> f64

// CASE: an f16 goes through f32
func.func @apply(%x: f16) -> f16 {
  %result = math.erf %x : f16
  return %result : f16
}
// CHECK:      %wide = arith.extf %x : f16 to f32
// CHECK-NEXT: %result = ...call @erff(%wide)
// CHECK-NEXT: arith.truncf %result : f32 to f16

// CASE: another function
// UNCHANGED: LLVM has an intrinsic for it.
func.func @apply(%x: f32) -> f32 {
  %result = math.exp %x : f32
  return %result : f32
}
