// Keeps a tile of a matrix product in vector registers, one for each row, until its sums are complete.

// CASE: each row is loaded once, summed in a register, and stored once
func.func @product(%a: memref<2x4xf32>, %b: memref<4x8xf32>, %c: memref<2x8xf32>) {
  linalg.matmul ins(%a, %b : memref<2x4xf32>, memref<4x8xf32>) outs(%c : memref<2x8xf32>)
  return
}
// CHECK:      %first = vector.load %c[%c0, %c0] : memref<2x8xf32>, vector<8xf32>
// CHECK-NEXT: %second = vector.load %c[%c1, %c0]
// CHECK-NEXT: scf.for %k = %c0 to %c4 step %c1 iter_args(%sum0 = %first, %sum1 = %second)
// CHECK-NEXT:   %row = vector.load %b[%k, %c0]
// CHECK-NEXT:   %element = memref.load %a[%c0, %k]
// CHECK-NEXT:   %factor = vector.broadcast %element
// CHECK-NEXT:   %next0 = vector.fma %factor, %row, %sum0
// CHECK:        %next1 = vector.fma ..., %row, %sum1
// CHECK-NEXT:   scf.yield %next0, %next1
// CHECK:      vector.store ..., %c[%c0, %c0]
// CHECK-NEXT: vector.store ..., %c[%c1, %c0]
// COUNT-0: linalg.matmul

// CASE: a tile of 4x64 fits the registers of AVX-512
// ARCH: avx512
func.func @product(%a: memref<4x8xf32>, %b: memref<8x64xf32>, %c: memref<4x64xf32>) {
  linalg.matmul ins(%a, %b : memref<4x8xf32>, memref<8x64xf32>) outs(%c : memref<4x64xf32>)
  return
}
// COUNT-4: vector.fma ... : vector<64xf32>

// CASE: a tile of 4x64 on AVX2
// ARCH: avx2
// UNCHANGED: Its sums would need 32 registers, and there are 16.
func.func @product(%a: memref<4x8xf32>, %b: memref<8x64xf32>, %c: memref<4x64xf32>) {
  linalg.matmul ins(%a, %b : memref<4x8xf32>, memref<8x64xf32>) outs(%c : memref<4x64xf32>)
  return
}

// CASE: operands narrower than the sum
// UNCHANGED: A vector FMA takes one type, and these must be widened first.
func.func @product(%a: memref<2x4xf16>, %b: memref<4x8xf16>, %c: memref<2x8xf32>) {
  linalg.matmul ins(%a, %b : memref<2x4xf16>, memref<4x8xf16>) outs(%c : memref<2x8xf32>)
  return
}

// CASE: an operand that is stored by columns
// UNCHANGED: A row of %b does not lie together, so it cannot be loaded as a vector.
!by_columns = memref<4x8xf32, strided<[1, 4]>>
func.func @product(%a: memref<2x4xf32>, %b: !by_columns, %c: memref<2x8xf32>) {
  linalg.matmul ins(%a, %b : memref<2x4xf32>, !by_columns) outs(%c : memref<2x8xf32>)
  return
}
