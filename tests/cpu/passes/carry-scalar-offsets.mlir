// A loop that moves a whole tensor of pointers by one step carries only the distance.

// CASE: pointers that move together become one distance
tt.func @kernel(%first: tensor<8x!tt.ptr<f32>>, %n: i32, %step: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %steps = tt.splat %step : i32 -> tensor<8xi32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%pointers = %first) -> tensor<8x!tt.ptr<f32>> : i32 {
    %block = tt.load %pointers : tensor<8x!tt.ptr<f32>>
    %next = tt.addptr %pointers, %steps : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
    scf.yield %next : tensor<8x!tt.ptr<f32>>
  }
  tt.return
}
// CHECK:      scf.for ... iter_args(%distance = %c0) -> (i64)
// CHECK-NEXT:   %distances = "tt.splat"(%distance)
// CHECK-NEXT:   %pointers = "tt.addptr"(%first, %distances)
// CHECK-NEXT:   "tt.load"(%pointers)
// CHECK-NEXT:   %wide_step = arith.extsi %step : i32 to i64
// CHECK-NEXT:   %next = arith.addi %distance, %wide_step
// CHECK-NEXT:   scf.yield %next : i64

// CASE: pointers that move apart
// UNCHANGED: Pointer k moves by k, so no one distance describes them all.
tt.func @kernel(%first: tensor<8x!tt.ptr<f32>>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %steps = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%pointers = %first) -> tensor<8x!tt.ptr<f32>> : i32 {
    %block = tt.load %pointers : tensor<8x!tt.ptr<f32>>
    %next = tt.addptr %pointers, %steps : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
    scf.yield %next : tensor<8x!tt.ptr<f32>>
  }
  tt.return
}
