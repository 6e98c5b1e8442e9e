// A loop with a long chain of arithmetic is marked, so that LLVM computes several vectors side by side.

// CASE: ten steps, with AVX2's sixteen registers
func.func @f(%x: memref<256xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %c256 step %c1 {
    %0 = memref.load %x[%i] : memref<256xf32>
    %1 = arith.mulf %0, %0 : f32
    %2 = arith.mulf %1, %0 : f32
    %3 = arith.mulf %2, %0 : f32
    %4 = arith.mulf %3, %0 : f32
    %5 = arith.mulf %4, %0 : f32
    %6 = arith.mulf %5, %0 : f32
    %7 = arith.mulf %6, %0 : f32
    %8 = arith.mulf %7, %0 : f32
    %9 = arith.mulf %8, %0 : f32
    %10 = arith.mulf %9, %0 : f32
    memref.store %10, %x[%i] : memref<256xf32>
  }
  return
}
// CHECK: #llvm.loop_interleave<count = 2 : i32>
// CHECK: } {loop_annotation =

// CASE: a short body
// UNCHANGED: LLVM interleaves it by itself.
func.func @f(%x: memref<256xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %c256 step %c1 {
    %0 = memref.load %x[%i] : memref<256xf32>
    %1 = arith.mulf %0, %0 : f32
    %2 = arith.mulf %1, %0 : f32
    memref.store %2, %x[%i] : memref<256xf32>
  }
  return
}
