// A block is computed into its destination, unless that overlaps what the computation reads.

// CASE: a block made from local data goes straight to the argument
!block = memref<8xf32, strided<[1]>>
func.func @store(%out: memref<f32>, %value: f32) {
  %buffer = memref.alloc() : memref<8xf32>
  linalg.fill ins(%value : f32) outs(%buffer : memref<8xf32>)
  %target = memref.reinterpret_cast %out to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  memref.copy %buffer, %target : memref<8xf32> to !block
  return
}
// CHECK:      %target = memref.reinterpret_cast %out
// CHECK:      linalg.fill ins(%value : f32) outs(%target :
// COUNT-0:    memref.copy

// CASE: a block made from another argument is tested for overlap
!block = memref<8xf32, strided<[1]>>
func.func @store(%x: memref<f32>, %out: memref<f32>) {
  %source = memref.reinterpret_cast %x to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  %buffer = memref.alloc() : memref<8xf32>
  linalg.map { math.exp } ins(%source : !block) outs(%buffer : memref<8xf32>)
  %target = memref.reinterpret_cast %out to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  memref.copy %buffer, %target : memref<8xf32> to !block
  return
}
// CHECK:      %buffer = memref.alloc
// CHECK:      %target = memref.reinterpret_cast %out
// CHECK:      memref.extract_aligned_pointer_as_index %out
// CHECK:      memref.extract_aligned_pointer_as_index %x
// CHECK:      %apart = arith.ori
// CHECK-NEXT: %direct = memref.cast %target
// CHECK-NEXT: %staged = memref.cast %buffer
// CHECK-NEXT: %chosen = arith.select %apart, %direct, %staged
// CHECK-NEXT: linalg.map { math.exp } ... outs(%chosen :
// CHECK:      %overlaps = arith.xori %apart, %true
// CHECK-NEXT: scf.if %overlaps {
// CHECK-NEXT:   memref.copy %buffer, %target

// CASE: a block that is read again
// UNCHANGED: The later load needs the buffer to be filled.
!block = memref<8xf32, strided<[1]>>
func.func @store(%out: memref<f32>, %value: f32, %i: index) -> f32 {
  %buffer = memref.alloc() : memref<8xf32>
  linalg.fill ins(%value : f32) outs(%buffer : memref<8xf32>)
  %target = memref.reinterpret_cast %out to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  memref.copy %buffer, %target : memref<8xf32> to !block
  %element = memref.load %buffer[%i] : memref<8xf32>
  return %element : f32
}

// CASE: a store between the computation and the copy
// UNCHANGED: The computation would have to move past a store that changes its input.
!block = memref<8xf32, strided<[1]>>
func.func @store(%x: memref<f32>, %out: memref<f32>, %value: f32) {
  %source = memref.reinterpret_cast %x to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  %buffer = memref.alloc() : memref<8xf32>
  linalg.map { math.exp } ins(%source : !block) outs(%buffer : memref<8xf32>)
  memref.store %value, %x[] : memref<f32>
  %target = memref.reinterpret_cast %out to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  memref.copy %buffer, %target : memref<8xf32> to !block
  return
}
