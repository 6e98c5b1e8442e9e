// Each register tile of a product asks the cache for some rows of the tiles that the next iteration reads.

// CASE: a tile that moves with the loop's counter
!tile = memref<8x32xf32, strided<[1024, 1], offset: ?>>
func.func @f(%x: memref<f32>, %offsets: memref<index>, %n: i32, %a: vector<8xf32>) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 32 : i32
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  scf.for %k = %zero to %n step %step : i32 {
    %offset = arith.index_cast %k : i32 to index
    %tile = memref.reinterpret_cast %x to offset: [%offset], sizes: [8, 32], strides: [1024, 1] : memref<f32> to !tile
    scf.for %row = %c0 to %c8 step %c4 {
      scf.for %depth = %c0 to %c8 step %c4 {
        %sum = vector.fma %a, %a, %a : vector<8xf32>
      }
    }
  }
  return
}
// CHECK:      %later = arith.addi ..., %c32_i32 : i32
// CHECK-NEXT: %start = arith.index_cast %later
// CHECK-NEXT: %next = memref.reinterpret_cast %x to offset: [%start]
// CHECK:      memref.prefetch %next
// CHECK:      vector.fma
// COUNT-8:    memref.prefetch

// CASE: a load says where the tile is
// UNCHANGED: Doing that load early could fault.
!tile = memref<8x32xf32, strided<[1024, 1], offset: ?>>
func.func @f(%x: memref<f32>, %offsets: memref<index>, %n: i32, %a: vector<8xf32>) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 32 : i32
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  scf.for %k = %zero to %n step %step : i32 {
    %offset = memref.load %offsets[] : memref<index>
    %tile = memref.reinterpret_cast %x to offset: [%offset], sizes: [8, 32], strides: [1024, 1] : memref<f32> to !tile
    scf.for %row = %c0 to %c8 step %c4 {
      scf.for %depth = %c0 to %c8 step %c4 {
        %sum = vector.fma %a, %a, %a : vector<8xf32>
      }
    }
  }
  return
}
