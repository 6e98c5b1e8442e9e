// A `where`'s box-shaped mask becomes `lane < count`, with the count that a load under it would copy.

// CASE: a row loaded under the same mask
tt.func @kernel(%pointers: tensor<128x!tt.ptr<f32>>, %n: i32, %other: tensor<128xf32>) {
  %index = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %limit = tt.splat %n : i32 -> tensor<128xi32>
  %mask = arith.cmpi sge, %limit, %index : tensor<128xi32>
  %row = tt.load %pointers, %mask : tensor<128x!tt.ptr<f32>>
  %raised = math.exp %row : tensor<128xf32>
  %kept = arith.select %mask, %raised, %other : tensor<128xi1>, tensor<128xf32>
  tt.store %pointers, %kept : tensor<128x!tt.ptr<f32>>
  tt.return
}
// CHECK: %count = arith.maxsi
// CHECK: %narrow = arith.index_cast %count : index to i32
// CHECK: %counts = "tt.splat"(%narrow)
// CHECK: %counted = arith.cmpi slt, ... %counts
// CHECK: "tt.load"(%pointers, %mask)
// CHECK: arith.select %counted

// CASE: a mask that may wrap
// UNCHANGED: Past 2³¹ the sum turns negative, so the mask may hold again in later lanes.
tt.func @kernel(%pointers: tensor<128x!tt.ptr<f32>>, %n: i32, %other: tensor<128xf32>) {
  %index = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %start = tt.splat %n : i32 -> tensor<128xi32>
  %limit = arith.constant dense<100> : tensor<128xi32>
  %moved = arith.addi %start, %index : tensor<128xi32>
  %mask = arith.cmpi slt, %moved, %limit : tensor<128xi32>
  %row = tt.load %pointers, %mask : tensor<128x!tt.ptr<f32>>
  %kept = arith.select %mask, %row, %other : tensor<128xi1>, tensor<128xf32>
  tt.store %pointers, %kept : tensor<128x!tt.ptr<f32>>
  tt.return
}
