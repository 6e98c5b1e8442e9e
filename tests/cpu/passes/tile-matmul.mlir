// Cuts a matrix product into tiles that fit the vector registers.

// CASE: AVX2 takes tiles of 6x16, and the rows left over get a shorter one
// ARCH: avx2
func.func @product(%a: memref<16x8xf32>, %b: memref<8x128xf32>, %c: memref<16x128xf32>) {
  linalg.matmul ins(%a, %b : memref<16x8xf32>, memref<8x128xf32>) outs(%c : memref<16x128xf32>)
  return
}
// CHECK:      scf.for %column = %c0 to %c128 step %c16
// CHECK-NEXT:   scf.for %row = %c0 to %c12 step %c6
// CHECK-NEXT:     %left = memref.subview %a[%row, 0] [6, 8]
// CHECK-NEXT:     %right = memref.subview %b[0, %column] [8, 16]
// CHECK-NEXT:     %tile = memref.subview %c[%row, %column] [6, 16]
// CHECK-NEXT:     linalg.matmul ins(%left, %right : ...) outs(%tile :
// CHECK-NEXT:   }
// CHECK:        %rest = memref.subview %c[12, %column] [4, 16]
// CHECK-NEXT:   linalg.matmul ... outs(%rest :
// COUNT-2: linalg.matmul

// CASE: AVX-512 takes tiles of 4x64
// ARCH: avx512
func.func @product(%a: memref<16x8xf32>, %b: memref<8x128xf32>, %c: memref<16x128xf32>) {
  linalg.matmul ins(%a, %b : memref<16x8xf32>, memref<8x128xf32>) outs(%c : memref<16x128xf32>)
  return
}
// CHECK:      scf.for %column = %c0 to %c128 step %c64
// CHECK-NEXT:   scf.for %row = %c0 to %c16 step %c4
// CHECK:          %tile = memref.subview %c[%row, %column] [4, 64]
// CHECK-NEXT:     linalg.matmul ... outs(%tile :
// COUNT-1: linalg.matmul

// CASE: an operand that is stored by columns
// UNCHANGED: A row of %b does not lie together, so no tile could load it as a vector.
!by_columns = memref<8x128xf32, strided<[1, 8]>>
func.func @product(%a: memref<16x8xf32>, %b: !by_columns, %c: memref<16x128xf32>) {
  linalg.matmul ins(%a, %b : memref<16x8xf32>, !by_columns) outs(%c : memref<16x128xf32>)
  return
}
