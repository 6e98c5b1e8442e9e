// Two nests over the same elements become one.

// CASE: a sum is taken while its terms are computed
func.func @f(%x: tensor<128xf32>, %zero: tensor<f32>, %memory: memref<f32>) -> (tensor<128xf32>, tensor<f32>) {
  %empty = tensor.empty() : tensor<128xf32>
  %raised = linalg.map { math.exp } ins(%x : tensor<128xf32>) outs(%empty : tensor<128xf32>)
  %total = linalg.reduce { arith.addf } ins(%raised : tensor<128xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %raised, %total : tensor<128xf32>, tensor<f32>
}
// CHECK:   linalg.generic ... iterator_types = ["reduction"]} ins(%x : tensor<128xf32>)
// CHECK:     %term = math.exp
// CHECK:     %sum = arith.addf
// CHECK:     linalg.yield %term, %sum
// COUNT-1: outs(

// CASE: a store between the two
// UNCHANGED: Moved past it, the first could no longer read its block in place.
func.func @f(%x: tensor<128xf32>, %zero: tensor<f32>, %memory: memref<f32>) -> (tensor<128xf32>, tensor<f32>) {
  %empty = tensor.empty() : tensor<128xf32>
  %raised = linalg.map { math.exp } ins(%x : tensor<128xf32>) outs(%empty : tensor<128xf32>)
  %one = arith.constant 1.0 : f32
  memref.store %one, %memory[] : memref<f32>
  %total = linalg.reduce { arith.addf } ins(%raised : tensor<128xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %raised, %total : tensor<128xf32>, tensor<f32>
}

// CASE: the second needs the first's total
// UNCHANGED: A total is not known until its sweep ends.
func.func @f(%x: tensor<128xf32>, %zero: tensor<f32>) -> tensor<128xf32> {
  %empty = tensor.empty() : tensor<128xf32>
  %total = linalg.reduce { arith.addf } ins(%x : tensor<128xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %sum = tensor.extract %total[] : tensor<f32>
  %shares = linalg.map ins(%x : tensor<128xf32>) outs(%empty : tensor<128xf32>) (%element: f32, %unused: f32) {
    %share = arith.divf %element, %sum : f32
    linalg.yield %share : f32
  }
  return %shares : tensor<128xf32>
}
