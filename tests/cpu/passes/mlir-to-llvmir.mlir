// Translates MLIR's LLVM dialect to LLVM IR, with float literals that the older LLVM of llvmlite can read.

// CASE: the LLVM dialect becomes LLVM IR
llvm.func @add(%x: i32, %y: i32) -> i32 {
  %sum = llvm.add %x, %y : i32
  llvm.return %sum : i32
}
// CHECK:      define i32 @add(i32 %first, i32 %second)
// CHECK-NEXT:   %sum = add i32 %first, %second
// CHECK-NEXT:   ret i32 %sum

// CASE: a float is written as the bits of the equal double
llvm.func @tenth() -> f32 {
  %tenth = llvm.mlir.constant(0.1 : f32) : f32
  llvm.return %tenth : f32
}
// CHECK: ret float 0x3FB99999A0000000

// CASE: an infinity is written as bits too
llvm.func @lowest() -> f32 {
  %minus_infinity = llvm.mlir.constant(0xFF800000 : f32) : f32
  llvm.return %minus_infinity : f32
}
// CHECK: ret float 0xFFF0000000000000
