// A float maximum that skips a NaN becomes comparisons, which LLVM's vectoriser does not crash on.

// CASE: a maximum
func.func @f(%a: f32, %b: f32) -> f32 {
  %larger = arith.maxnumf %a, %b : f32
  return %larger : f32
}
// CHECK:      %is_larger = arith.cmpf ogt, %a, %b
// CHECK-NEXT: %chosen = arith.select %is_larger, %a, %b
// CHECK-NEXT: %is_nan = arith.cmpf une, %b, %b
// CHECK-NEXT: arith.select %is_nan, %a, %chosen

// CASE: a maximum that keeps a NaN
// UNCHANGED: LLVM vectorises it.
func.func @f(%a: f32, %b: f32) -> f32 {
  %larger = arith.maximumf %a, %b : f32
  return %larger : f32
}
