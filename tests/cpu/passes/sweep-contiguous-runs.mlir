// Where `//` and `%` break a load into contiguous runs, its block is computed a run at a time.

// CASE: a remainder that does not divide the block
tt.func @kernel(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %zero: f32) {
  %index = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %width = arith.constant dense<48> : tensor<128xi32>
  %column = arith.remsi %index, %width : tensor<128xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %column : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %block = tt.load %pointers : tensor<128x!tt.ptr<f32>>
  %raised = math.exp %block : tensor<128xf32>
  %start = tt.splat %out : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %targets = tt.addptr %start, %index : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  tt.store %targets, %raised : tensor<128x!tt.ptr<f32>>
  tt.return
}
// CHECK: %buffer = memref.alloc() ... memref<128xf32>
// CHECK: scf.while
// CHECK:   arith.remsi ... : i32
// CHECK:   scf.if
// CHECK:     scf.for ... to %c48
// CHECK:       %element = "tt.load"(...) -> f32
// CHECK:       %result = math.exp %element : f32
// CHECK:       memref.store %result, %buffer
// CHECK:   else
// CHECK:     scf.for
// CHECK: bufferization.to_tensor %buffer
// COUNT-2: "tt.load"

// CASE: a store ends the sweep, since it may change what the load reads
tt.func @kernel(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %zero: f32) {
  %index = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %width = arith.constant dense<48> : tensor<128xi32>
  %column = arith.remsi %index, %width : tensor<128xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %column : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %block = tt.load %pointers : tensor<128x!tt.ptr<f32>>
  tt.store %out, %zero : !tt.ptr<f32>
  %raised = math.exp %block : tensor<128xf32>
  %start = tt.splat %out : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %targets = tt.addptr %start, %index : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  tt.store %targets, %raised : tensor<128x!tt.ptr<f32>>
  tt.return
}
// CHECK: %element = "tt.load"(...) -> f32
// CHECK: memref.store %element
// CHECK: "tt.store"(%out, %zero)
// CHECK: math.exp ... : tensor<128xf32>

// CASE: short runs
// UNCHANGED: Starting a run of 3 costs more than gathering it.
tt.func @kernel(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %zero: f32) {
  %index = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %width = arith.constant dense<3> : tensor<128xi32>
  %column = arith.remsi %index, %width : tensor<128xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %column : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %block = tt.load %pointers : tensor<128x!tt.ptr<f32>>
  %raised = math.exp %block : tensor<128xf32>
  %start = tt.splat %out : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %targets = tt.addptr %start, %index : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  tt.store %targets, %raised : tensor<128x!tt.ptr<f32>>
  tt.return
}
