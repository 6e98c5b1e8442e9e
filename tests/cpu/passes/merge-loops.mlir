// Merges neighbouring loops of a nest, where every operand lies contiguously across them.

// CASE: 8 rows of 4 become one loop of 32
func.func @exp(%x: memref<8x4xf32>, %out: memref<8x4xf32>) {
  linalg.map { math.exp } ins(%x : memref<8x4xf32>) outs(%out : memref<8x4xf32>)
  return
}
// CHECK:      %flat_x = memref.collapse_shape %x [[0, 1]] : memref<8x4xf32> into memref<32xf32>
// CHECK-NEXT: %flat_out = memref.collapse_shape %out [[0, 1]]
// CHECK-NEXT: iterator_types = ["parallel"]} ins(%flat_x : memref<32xf32>) outs(%flat_out :
// CHECK:        math.exp
// COUNT-1: outs(

// CASE: the index of a merged loop is recovered by division
func.func @row_numbers(%out: memref<8x4xindex>) {
  linalg.map outs(%out : memref<8x4xindex>) (%old: index) {
    %row = linalg.index 0 : index
    linalg.yield %row : index
  }
  return
}
// CHECK:      %position = linalg.index 0
// CHECK-NEXT: %row = arith.divui %position, %c4
// CHECK-NEXT: linalg.yield %row

// CASE: rows with gaps between them
// UNCHANGED: A row of 4 starts every 16 elements, so one loop of 32 would read the gaps.
!window = memref<8x4xf32, strided<[16, 1]>>
func.func @exp(%x: !window, %out: memref<8x4xf32>) {
  linalg.map { math.exp } ins(%x : !window) outs(%out : memref<8x4xf32>)
  return
}

// CASE: a transpose
// UNCHANGED: Its two operands take the loops in opposite orders.
func.func @transpose(%x: memref<8x4xf32>, %out: memref<4x8xf32>) {
  linalg.transpose ins(%x : memref<8x4xf32>) outs(%out : memref<4x8xf32>) permutation = [1, 0]
  return
}

// CASE: a sum of each row
// UNCHANGED: The output moves with the outer loop and not with the inner.
func.func @sums(%x: memref<8x4xf32>, %out: memref<8xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<8x4xf32>) outs(%out : memref<8xf32>) dimensions = [1]
  return
}
