// Lets a sum or a product be taken in any order, so that it can vectorise.

// CASE: a sum may be taken in any order
func.func @sum(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %next = arith.addf %so_far, %element : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}
// CHECK: linalg.reduce { arith.addf {fastmath = #arith.fastmath<reassoc>} }

// CASE: a product may be taken in any order
func.func @product(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %next = arith.mulf %so_far, %element : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}
// CHECK: linalg.reduce { arith.mulf {fastmath = #arith.fastmath<reassoc>} }

// CASE: a running difference
// UNCHANGED: (a - b) - c is not a - (b - c).
func.func @difference(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %next = arith.subf %so_far, %element : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}

// CASE: additions outside a reduction
// UNCHANGED: The kernel chose their order. Here, reordering would cancel the two and lose the rounding.
func.func @round(%x: f32, %big: f32) -> f32 {
  %shifted = arith.addf %x, %big : f32
  %rounded = arith.subf %shifted, %big : f32
  return %rounded : f32
}
