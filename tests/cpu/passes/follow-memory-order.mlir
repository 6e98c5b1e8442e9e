// Where most accesses run down the columns, every block of the function is transposed.

// CASE: a sum across rows that lie far apart
tt.func @kernel(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %stride: i32) {
  %eight = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %four = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %strides = tt.splat %stride : i32 -> tensor<4xi32>
  %far = arith.muli %four, %strides : tensor<4xi32>
  %rows = tt.expand_dims %eight {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  %columns = tt.expand_dims %far {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
  %down = tt.broadcast %rows : tensor<8x1xi32> -> tensor<8x4xi32>
  %across = tt.broadcast %columns : tensor<1x4xi32> -> tensor<8x4xi32>
  %offsets = arith.addi %down, %across : tensor<8x4xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<8x4x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %offsets : tensor<8x4x!tt.ptr<f32>>, tensor<8x4xi32>
  %block = tt.load %pointers : tensor<8x4x!tt.ptr<f32>>
  %totals = "tt.reduce"(%block) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<8x4xf32>) -> tensor<8xf32>
  tt.return
}
// CHECK: "tt.expand_dims"(...) {axis = 0 : i32} : (tensor<8xi32>) -> tensor<1x8xi32>
// CHECK: "tt.load"(...) -> tensor<4x8xf32>
// CHECK: }) {axis = 0 : i32} : (tensor<4x8xf32>) -> tensor<8xf32>

// CASE: contiguous rows
// UNCHANGED: Vectors already lie along memory.
tt.func @kernel(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %stride: i32) {
  %eight = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %four = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %strides = tt.splat %stride : i32 -> tensor<8xi32>
  %far = arith.muli %eight, %strides : tensor<8xi32>
  %rows = tt.expand_dims %far {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  %columns = tt.expand_dims %four {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
  %down = tt.broadcast %rows : tensor<8x1xi32> -> tensor<8x4xi32>
  %across = tt.broadcast %columns : tensor<1x4xi32> -> tensor<8x4xi32>
  %offsets = arith.addi %down, %across : tensor<8x4xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<8x4x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %offsets : tensor<8x4x!tt.ptr<f32>>, tensor<8x4xi32>
  %block = tt.load %pointers : tensor<8x4x!tt.ptr<f32>>
  %totals = "tt.reduce"(%block) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<8x4xf32>) -> tensor<8xf32>
  tt.return
}
