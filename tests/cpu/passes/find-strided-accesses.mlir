// Evenly spaced pointers under a box-shaped mask become one block access.
// Its operands are the first pointer, the padding or the values, and then the stride, start and count.

// CASE: a load masked by a length reads that many elements
tt.func @kernel(%x: !tt.ptr<f32>, %n: i32) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %range : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  %limit = tt.splat %n : i32 -> tensor<8xi32>
  %mask = arith.cmpi slt, %range, %limit : tensor<8xi32>
  %block = tt.load %pointers, %mask : tensor<8x!tt.ptr<f32>>
  tt.return
}
// CHECK: %length = arith.index_cast %n
// CHECK: %at_most_8 = arith.minsi %length, %c8
// CHECK: %count = arith.maxsi %at_most_8, %c0
// CHECK: "strided.load"(%pointer, %padding, %c1, %c0, %count) ... -> tensor<8xf32>
// COUNT-0: "tt.load"

// CASE: a store to every third element has stride 3
tt.func @kernel(%out: !tt.ptr<f32>, %values: tensor<8xf32>) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %three = arith.constant dense<3> : tensor<8xi32>
  %offsets = arith.muli %range, %three : tensor<8xi32>
  %base = tt.splat %out : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %offsets : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  tt.store %pointers, %values : tensor<8x!tt.ptr<f32>>
  tt.return
}
// CHECK: "strided.store"(%pointer, %values, %c3, %c0, %c8)
// COUNT-0: "tt.store"

// CASE: squares as offsets
// UNCHANGED: 0, 1, 4, 9 and so on are not evenly spaced.
tt.func @kernel(%x: !tt.ptr<f32>) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %squares = arith.muli %range, %range : tensor<8xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %squares : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  %block = tt.load %pointers : tensor<8x!tt.ptr<f32>>
  tt.return
}

// CASE: a mask with a hole
// UNCHANGED: The lanes other than n are not one range.
tt.func @kernel(%x: !tt.ptr<f32>, %n: i32) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %range : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  %hole = tt.splat %n : i32 -> tensor<8xi32>
  %mask = arith.cmpi ne, %range, %hole : tensor<8xi32>
  %block = tt.load %pointers, %mask : tensor<8x!tt.ptr<f32>>
  tt.return
}

// CASE: a volatile load
// UNCHANGED: A block access could be moved or merged with another.
tt.func @kernel(%x: !tt.ptr<f32>) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %pointers = tt.addptr %base, %range : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  %block = tt.load %pointers {isVolatile = true} : tensor<8x!tt.ptr<f32>>
  tt.return
}
