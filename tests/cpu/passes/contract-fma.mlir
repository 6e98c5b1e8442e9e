// Lets LLVM compute a * b + c in one instruction, with one rounding.

// CASE: a product and a sum may be contracted
func.func @multiply_add(%a: f32, %b: f32, %c: f32) -> f32 {
  %product = arith.mulf %a, %b : f32
  %sum = arith.addf %product, %c : f32
  return %sum : f32
}
// CHECK:      %product = arith.mulf %a, %b fastmath<contract>
// CHECK-NEXT: arith.addf %product, %c fastmath<contract>

// CASE: an earlier flag is kept
func.func @add(%x: f32, %y: f32) -> f32 {
  %sum = arith.addf %x, %y fastmath<reassoc> : f32
  return %sum : f32
}
// CHECK: arith.addf %x, %y fastmath<reassoc,contract>

// CASE: a division
// UNCHANGED: It is no part of a multiply-add, and keeps its own rounding.
func.func @divide(%x: f32, %y: f32) -> f32 {
  %result = arith.divf %x, %y : f32
  return %result : f32
}
