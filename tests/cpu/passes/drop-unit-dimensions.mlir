// Where no block has two long dimensions, a 1×N block becomes a row, and a 1×1 block a scalar.

// CASE: a row less its sum
tt.func @kernel(%x: !tt.ptr<f32>) {
  %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %columns = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<1x128x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %columns : tensor<1x128x!tt.ptr<f32>>, tensor<1x128xi32>
  %row = tt.load %pointers : tensor<1x128x!tt.ptr<f32>>
  %total = "tt.reduce"(%row) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<1x128xf32>) -> tensor<1xf32>
  %cell = tt.expand_dims %total {axis = 1 : i32} : tensor<1xf32> -> tensor<1x1xf32>
  %spread = tt.broadcast %cell : tensor<1x1xf32> -> tensor<1x128xf32>
  %rest = arith.subf %row, %spread : tensor<1x128xf32>
  tt.store %pointers, %rest : tensor<1x128x!tt.ptr<f32>>
  tt.return
}
// CHECK:      %total = "tt.reduce"
// CHECK:      }) {axis = 0 : i32} : (tensor<128xf32>) -> f32
// CHECK-NEXT: "tt.splat"(%total) : (f32) -> tensor<128xf32>
// COUNT-0:    tensor<1x

// CASE: a block with two long dimensions
// UNCHANGED: Its rows and its columns would become the same.
tt.func @kernel(%x: !tt.ptr<i32>) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %columns = tt.expand_dims %range {axis = 0 : i32} : tensor<8xi32> -> tensor<1x8xi32>
  %square = tt.broadcast %columns : tensor<1x8xi32> -> tensor<8x8xi32>
  tt.return
}
