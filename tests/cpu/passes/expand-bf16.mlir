// Computes bf16 in f32. A bf16 is the top half of an f32, so the conversions are integer shifts.

// CASE: widening is a shift
func.func @widen(%x: bf16) -> f32 {
  %wide = arith.extf %x : bf16 to f32
  return %wide : f32
}
// CHECK:      %bits = arith.bitcast %x : bf16 to i16
// CHECK-NEXT: %low = arith.extui %bits : i16 to i32
// CHECK-NEXT: %high = arith.shli %low, %c16
// CHECK-NEXT: %wide = arith.bitcast %high : i32 to f32
// CHECK-NEXT: return %wide

// CASE: a sum is taken in f32, and rounded back
func.func @add(%x: bf16, %y: bf16) -> bf16 {
  %result = arith.addf %x, %y : bf16
  return %result : bf16
}
// CHECK: %sum = arith.addf ... : f32
// CHECK: arith.bitcast %sum : f32 to i32
// CHECK: arith.addi ..., %c32767
// CHECK: %top = arith.trunci ... : i32 to i16
// CHECK: %result = arith.bitcast %top : i16 to bf16
// CHECK: return %result

// CASE: a choice between two bf16
// UNCHANGED: It only moves bits, and rounding them could change a NaN.
func.func @choose(%condition: i1, %x: bf16, %y: bf16) -> bf16 {
  %result = arith.select %condition, %x, %y : bf16
  return %result : bf16
}

// CASE: a sum of f16
// UNCHANGED: LLVM converts f16 exactly.
func.func @add(%x: f16, %y: f16) -> f16 {
  %result = arith.addf %x, %y : f16
  return %result : f16
}
