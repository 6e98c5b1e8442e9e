// Lowers Triton's operations to upstream MLIR's. A kernel's pointer becomes a memref.

// CASE: a kernel takes its place in the grid as arguments
tt.func @kernel(%out: !tt.ptr<i32>) {
  %id = tt.get_program_id x : i32
  tt.store %out, %id : !tt.ptr<i32>
  tt.return
}
// CHECK: func.func @kernel(%out: memref<i32>, ..., %id: i32 loc("pid_x"
// CHECK: %view = memref.reinterpret_cast %out
// CHECK: memref.store %id, %view
// COUNT-0: "tt.

// CASE: arithmetic on tensors becomes a linalg operation
tt.func private @add(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %sum = arith.addf %x, %y : tensor<8xf32>
  tt.return %sum : tensor<8xf32>
}
// CHECK: %sum = linalg.add ins(%x, %y : tensor<8xf32>, tensor<8xf32>)
// CHECK: return %sum

// CASE: a dot becomes a matmul into its accumulator
tt.func private @dot(%a: tensor<4x8xf32>, %b: tensor<8x2xf32>, %c: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %product = tt.dot %a, %b, %c : tensor<4x8xf32> * tensor<8x2xf32> -> tensor<4x2xf32>
  tt.return %product : tensor<4x2xf32>
}
// CHECK: %product = linalg.matmul ins(%a, %b : ...) outs(%c :
// CHECK: return %product
