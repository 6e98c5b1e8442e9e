// Computes a chain of elementwise operations in one loop, so that its steps are never stored.

// CASE: a chain becomes one loop
func.func @chain(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %exps = linalg.map { math.exp } ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>)
  %sums = linalg.map { arith.addf } ins(%exps, %y : tensor<8xf32>, tensor<8xf32>) outs(%empty : tensor<8xf32>)
  return %sums : tensor<8xf32>
}
// CHECK:      %sums = linalg.generic ... ins(%x, %y :
// CHECK-NEXT: ^bb0(%a: f32, %b: f32,
// CHECK-NEXT:   %exp = math.exp %a
// CHECK-NEXT:   %sum = arith.addf %exp, %b
// CHECK-NEXT:   linalg.yield %sum
// CHECK:      return %sums
// COUNT-1: outs(

// CASE: a cheap step is recomputed, even though it is needed elsewhere
func.func @cheap(%x: tensor<8xi32>, %out: tensor<8xi32>) -> (tensor<8xi32>, tensor<8xi32>) {
  %twice = linalg.map { arith.addi } ins(%x, %x : tensor<8xi32>, tensor<8xi32>) outs(%out : tensor<8xi32>)
  %sizes = linalg.map { math.absi } ins(%twice : tensor<8xi32>) outs(%out : tensor<8xi32>)
  return %twice, %sizes : tensor<8xi32>, tensor<8xi32>
}
// CHECK:      %twice = linalg.map { arith.addi
// CHECK:      %sizes = linalg.generic ... ins(%x :
// CHECK:        %again = arith.addi %element, %element
// CHECK-NEXT:   math.absi %again
// CHECK:      return %twice, %sizes

// CASE: a costly step that is needed elsewhere
// UNCHANGED: Fusing would compute every exponential twice.
func.func @shared(%x: tensor<8xf32>, %out: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %exps = linalg.map { math.exp } ins(%x : tensor<8xf32>) outs(%out : tensor<8xf32>)
  %roots = linalg.map { math.sqrt } ins(%exps : tensor<8xf32>) outs(%out : tensor<8xf32>)
  return %exps, %roots : tensor<8xf32>, tensor<8xf32>
}

// CASE: a reduction as a step
// UNCHANGED: A row's sum is not known until the loop over that row has ended.
func.func @roots_of_sums(%x: tensor<8x4xf32>, %out: tensor<8xf32>) -> tensor<8xf32> {
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<8x4xf32>) outs(%out : tensor<8xf32>) dimensions = [1]
  %roots = linalg.map { math.sqrt } ins(%sums : tensor<8xf32>) outs(%out : tensor<8xf32>)
  return %roots : tensor<8xf32>
}
