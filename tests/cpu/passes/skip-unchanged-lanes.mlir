// A running total that changes only under `lane < limit` is visited only up to the limit.

// CASE: the loop ends at the limit, and the test is gone
#row = affine_map<(i) -> (i)>
func.func @add(%total: memref<64xf32>, %terms: memref<64xf32>, %n: i32) {
  linalg.generic {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
      ins(%terms : memref<64xf32>) outs(%total : memref<64xf32>) {
  ^bb0(%term: f32, %old: f32):
    %index = linalg.index 0 : index
    %lane = arith.index_cast %index : index to i32
    %mask = arith.cmpi slt, %lane, %n : i32
    %sum = arith.addf %old, %term : f32
    %new = arith.select %mask, %sum, %old : f32
    linalg.yield %new : f32
  }
  return
}
// CHECK: %count = arith.minsi
// CHECK: %kept = memref.subview %total[0] [%count] [1]
// CHECK: linalg.generic ... outs(%kept :
// COUNT-0: arith.cmpi

// CASE: the other lanes get another value
// UNCHANGED: They must be written too.
#row = affine_map<(i) -> (i)>
func.func @add(%total: memref<64xf32>, %terms: memref<64xf32>, %n: i32) {
  linalg.generic {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
      ins(%terms : memref<64xf32>) outs(%total : memref<64xf32>) {
  ^bb0(%term: f32, %old: f32):
    %index = linalg.index 0 : index
    %lane = arith.index_cast %index : index to i32
    %mask = arith.cmpi slt, %lane, %n : i32
    %sum = arith.addf %old, %term : f32
    %new = arith.select %mask, %sum, %term : f32
    linalg.yield %new : f32
  }
  return
}
