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

// CASE: a sum that two nests need is computed in both, since that takes no more loads
func.func @f(%x: tensor<8xf32>, %mean: f32) -> (tensor<8xf32>, tensor<8xf32>) {
  %empty = tensor.empty() : tensor<8xf32>
  %centred = linalg.map ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>) (%element: f32, %unused: f32) {
    %rest = arith.subf %element, %mean : f32
    linalg.yield %rest : f32
  }
  %raised = linalg.map { math.exp } ins(%centred : tensor<8xf32>) outs(%empty : tensor<8xf32>)
  %root = linalg.map { math.sqrt } ins(%centred : tensor<8xf32>) outs(%empty : tensor<8xf32>)
  return %raised, %root : tensor<8xf32>, tensor<8xf32>
}
// COUNT-2: ins(%x :
// COUNT-2: outs(

// CASE: a slice of a constant is not stored for a reduction to read
func.func @f(%weight: f32, %first: tensor<f32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<8xf32>
  %weights = linalg.fill ins(%weight : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %rest = tensor.extract_slice %weights[1] [7] [1] : tensor<8xf32> to tensor<7xf32>
  %total = linalg.reduce { arith.addf } ins(%rest : tensor<7xf32>) outs(%first : tensor<f32>) dimensions = [0]
  return %total : tensor<f32>
}
// CHECK:   linalg.yield %weight
// COUNT-0: tensor.extract_slice
