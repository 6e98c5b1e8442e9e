// Finds a maximum or minimum on integers that sort as the floats do.
// An f32 has 8388607 NaNs of each sign. Adding that number wraps them all to the bottom, and subtracting it
// wraps them all to the top.

// CASE: a maximum that ignores NaNs sorts them lowest
func.func @largest(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %next = arith.maxnumf %so_far, %element : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}
// CHECK: %keys = linalg.map ins(%x : tensor<64xf32>)
// CHECK:   arith.bitcast ... : f32 to i32
// CHECK:   arith.addi %sorted, %c8388607
// CHECK: %best = linalg.reduce { arith.maxsi } ins(%keys : tensor<64xi32>)
// CHECK: %result = linalg.map ins(%best : tensor<i32>)
// CHECK:   arith.subi %key, %c8388607
// CHECK:   arith.bitcast ... : i32 to f32
// CHECK: return %result
// COUNT-0: arith.maxnumf

// CASE: a maximum that propagates NaNs sorts them highest
func.func @largest(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %next = arith.maximumf %so_far, %element : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}
// CHECK: arith.addi %sorted, %c-8388607
// CHECK: arith.maxsi

// CASE: a minimum that ignores NaNs sorts them highest
func.func @smallest(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %next = arith.minnumf %so_far, %element : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}
// CHECK: arith.addi %sorted, %c-8388607
// CHECK: arith.minsi

// CASE: a maximum of absolute values
// UNCHANGED: The combiner does more than compare, so it needs the floats themselves.
func.func @largest(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {
  %result = linalg.reduce ins(%x : tensor<64xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%element: f32, %so_far: f32) {
      %size = math.absf %element : f32
      %next = arith.maxnumf %so_far, %size : f32
      linalg.yield %next : f32
    }
  return %result : tensor<f32>
}
