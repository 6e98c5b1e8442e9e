// Transposes a square of elements at a time, by shuffling its rows in vector registers.

// CASE: a square of 4 is interleaved twice
func.func @transpose(%x: memref<4x8xf32>, %out: memref<8x4xf32>) {
  linalg.transpose ins(%x : memref<4x8xf32>) outs(%out : memref<8x4xf32>) permutation = [1, 0]
  return
}
// CHECK:      scf.for %left = %c0 to %c8 step %c4
// CHECK-NEXT:   scf.for %top = %c0 to %c4 step %c4
// CHECK:          %row0 = vector.load %x[%top, %left] : memref<4x8xf32>, vector<4xf32>
// CHECK:          %row1 = vector.load %x
// CHECK:          %row2 = vector.load %x
// CHECK:          %row3 = vector.load %x
// CHECK-NEXT:     %low02 = vector.shuffle %row0, %row2 [0, 4, 1, 5]
// CHECK-NEXT:     %high02 = vector.shuffle %row0, %row2 [2, 6, 3, 7]
// CHECK-NEXT:     %low13 = vector.shuffle %row1, %row3 [0, 4, 1, 5]
// CHECK-NEXT:     %high13 = vector.shuffle %row1, %row3 [2, 6, 3, 7]
// CHECK-NEXT:     %column0 = vector.shuffle %low02, %low13 [0, 4, 1, 5]
// CHECK-NEXT:     %column1 = vector.shuffle %low02, %low13 [2, 6, 3, 7]
// CHECK-NEXT:     %column2 = vector.shuffle %high02, %high13 [0, 4, 1, 5]
// CHECK-NEXT:     %column3 = vector.shuffle %high02, %high13 [2, 6, 3, 7]
// CHECK:          vector.store %column0, %out[%left, %top]
// CHECK:          vector.store %column1, %out
// CHECK:          vector.store %column2, %out
// CHECK:          vector.store %column3, %out
// COUNT-0: linalg.transpose

// CASE: AVX2 takes squares of 8
// ARCH: avx2
func.func @transpose(%x: memref<32x32xf32>, %out: memref<32x32xf32>) {
  linalg.transpose ins(%x : memref<32x32xf32>) outs(%out : memref<32x32xf32>) permutation = [1, 0]
  return
}
// COUNT-8: vector.load ... vector<8xf32>

// CASE: AVX-512 takes squares of 16
// ARCH: avx512
func.func @transpose(%x: memref<32x32xf32>, %out: memref<32x32xf32>) {
  linalg.transpose ins(%x : memref<32x32xf32>) outs(%out : memref<32x32xf32>) permutation = [1, 0]
  return
}
// COUNT-16: vector.load ... vector<16xf32>

// CASE: two rows
// UNCHANGED: No square of 4 fits.
func.func @transpose(%x: memref<2x8xf32>, %out: memref<8x2xf32>) {
  linalg.transpose ins(%x : memref<2x8xf32>) outs(%out : memref<8x2xf32>) permutation = [1, 0]
  return
}

// CASE: rows with gaps
// UNCHANGED: A vector load takes neighbouring elements, and these are 2 apart.
!spaced = memref<4x4xf32, strided<[8, 2]>>
func.func @transpose(%x: !spaced, %out: memref<4x4xf32>) {
  linalg.transpose ins(%x : !spaced) outs(%out : memref<4x4xf32>) permutation = [1, 0]
  return
}

// CASE: booleans
// UNCHANGED: A vector packs them into bits, but memory holds a byte for each.
func.func @transpose(%x: memref<8x8xi1>, %out: memref<8x8xi1>) {
  linalg.transpose ins(%x : memref<8x8xi1>) outs(%out : memref<8x8xi1>) permutation = [1, 0]
  return
}
