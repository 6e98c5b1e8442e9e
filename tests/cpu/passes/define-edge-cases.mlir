// Gives a result to the divisions, shifts and casts that LLVM leaves undefined.

// CASE: a division by zero divides by one instead
func.func @divide(%x: i32, %y: i32) -> i32 {
  %result = arith.divui %x, %y : i32
  return %result : i32
}
// CHECK:      %is_zero = arith.cmpi eq, %y, %c0
// CHECK-NEXT: %divisor = arith.select %is_zero, %c1, %y
// CHECK-NEXT: arith.divui %x, %divisor

// CASE: the lowest integer is divided by one instead of -1
func.func @divide(%x: i8, %y: i8) -> i8 {
  %result = arith.divsi %x, %y : i8
  return %result : i8
}
// CHECK:      %is_zero = arith.cmpi eq, %y, %c0
// CHECK-NEXT: %is_minus_one = arith.cmpi eq, %y, %c-1
// CHECK-NEXT: %is_lowest = arith.cmpi eq, %x, %c-128
// CHECK-NEXT: %overflows = arith.andi %is_minus_one, %is_lowest
// CHECK-NEXT: %traps = arith.ori %is_zero, %overflows
// CHECK-NEXT: %divisor = arith.select %traps, %c1, %y
// CHECK-NEXT: arith.divsi %x, %divisor

// CASE: a shift by the width or more gives zero
func.func @shift(%x: i32, %y: i32) -> i32 {
  %result = arith.shli %x, %y : i32
  return %result : i32
}
// CHECK:      %shifted = arith.shli %x, %y
// CHECK-NEXT: %is_short = arith.cmpi ult, %y, %c32
// CHECK-NEXT: %result = arith.select %is_short, %shifted, %c0
// CHECK-NEXT: return %result

// CASE: a cast to an integer saturates, and NaN gives zero
func.func @cast(%x: f32) -> i8 {
  %result = arith.fptosi %x : f32 to i8
  return %result : i8
}
// CHECK: %cast = arith.fptosi %x
// CHECK: %raised = arith.select ..., %cast, %c-128
// CHECK: %fitted = arith.select ..., %raised, %c127
// CHECK: %result = arith.select ..., %fitted, %c0
// CHECK: return %result

// CASE: a division and a shift by 3
// UNCHANGED: Both are defined for every x.
func.func @by_three(%x: i32) -> (i32, i32) {
  %three = arith.constant 3 : i32
  %quotient = arith.divsi %x, %three : i32
  %shifted = arith.shli %x, %three : i32
  return %quotient, %shifted : i32, i32
}
