// A block is read where it lies, if nothing can change it before its last use.

// CASE: the reader takes the argument instead of a copy
!block = memref<8xf32, strided<[1]>>
func.func @load(%x: memref<f32>) {
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  %buffer = memref.alloc() : memref<8xf32>
  memref.copy %view, %buffer : !block to memref<8xf32>
  %out = memref.alloc() : memref<8xf32>
  linalg.map { math.exp } ins(%buffer : memref<8xf32>) outs(%out : memref<8xf32>)
  return
}
// CHECK: %view = memref.reinterpret_cast %x
// CHECK: linalg.map { math.exp } ins(%view :
// COUNT-0: memref.copy

// CASE: a store between the load and its use
// UNCHANGED: %y may point into %x, so only the copy is sure to hold what was loaded.
!block = memref<8xf32, strided<[1]>>
func.func @load(%x: memref<f32>, %y: memref<f32>, %value: f32) {
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  %buffer = memref.alloc() : memref<8xf32>
  memref.copy %view, %buffer : !block to memref<8xf32>
  memref.store %value, %y[] : memref<f32>
  %out = memref.alloc() : memref<8xf32>
  linalg.map { math.exp } ins(%buffer : memref<8xf32>) outs(%out : memref<8xf32>)
  return
}

// CASE: a block that is updated where it lies
// UNCHANGED: Without the copy, the update would change the kernel's argument.
!block = memref<8xf32, strided<[1]>>
func.func @load(%x: memref<f32>) {
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [8], strides: [1] : memref<f32> to !block
  %buffer = memref.alloc() : memref<8xf32>
  memref.copy %view, %buffer : !block to memref<8xf32>
  linalg.map { math.exp } ins(%buffer : memref<8xf32>) outs(%buffer : memref<8xf32>)
  return
}

// CASE: every second element
// UNCHANGED: The copy packs the elements, so that the loops after it vectorise.
!block = memref<8xf32, strided<[2]>>
func.func @load(%x: memref<f32>) {
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [8], strides: [2] : memref<f32> to !block
  %buffer = memref.alloc() : memref<8xf32>
  memref.copy %view, %buffer : !block to memref<8xf32>
  %out = memref.alloc() : memref<8xf32>
  linalg.map { math.exp } ins(%buffer : memref<8xf32>) outs(%out : memref<8xf32>)
  return
}
