// A long one-dimensional block is computed straight on memory, over only the lanes that its mask keeps.
// A masked load arrives here as a fill with the padding, and then a copy of the first n elements.

// CASE: the kept lanes are read from memory, and the rest from the padding
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %n: index, %padding: f32) {
  %buffer = memref.alloc() : memref<128xf32>
  linalg.fill ins(%padding : f32) outs(%buffer : memref<128xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<128xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  %out = memref.alloc() : memref<128xf32>
  linalg.map { math.exp } ins(%buffer : memref<128xf32>) outs(%out : memref<128xf32>)
  return
}
// CHECK: %view = memref.reinterpret_cast %x
// CHECK: linalg.generic ... ins(%view :
// CHECK:   math.exp
// CHECK: %rest = arith.subi %c128, %n
// CHECK: %tail = memref.subview %out[%n] [%rest] [1]
// CHECK: linalg.generic ... ins(%padding : f32) outs(%tail :
// CHECK:   math.exp
// COUNT-0: linalg.fill
// COUNT-0: memref.copy

// CASE: lanes that a store drops are never computed
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_store(%x: memref<f32>, %n: index, %value: f32) {
  %buffer = memref.alloc() : memref<128xf32>
  linalg.fill ins(%value : f32) outs(%buffer : memref<128xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<128xf32> to !prefix
  memref.copy %part, %view : !prefix to !prefix
  return
}
// CHECK: %view = memref.reinterpret_cast %x
// CHECK: linalg.generic ... ins(%value : f32) outs(%view :
// COUNT-1: outs(

// CASE: a store between the load and its use
// UNCHANGED: %y may point into %x, so only the copy is sure to hold what was loaded.
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %n: index, %padding: f32, %y: memref<f32>) {
  %buffer = memref.alloc() : memref<128xf32>
  linalg.fill ins(%padding : f32) outs(%buffer : memref<128xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<128xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  memref.store %padding, %y[] : memref<f32>
  %out = memref.alloc() : memref<128xf32>
  linalg.map { math.exp } ins(%buffer : memref<128xf32>) outs(%out : memref<128xf32>)
  return
}

// CASE: a store that may change the load is tested for overlap
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %n: index, %padding: f32, %y: memref<f32>) {
  %buffer = memref.alloc() : memref<128xf32>
  linalg.fill ins(%padding : f32) outs(%buffer : memref<128xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<128xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  %cell = memref.reinterpret_cast %y to offset: [0], sizes: [], strides: [] : memref<f32> to memref<f32>
  memref.store %padding, %cell[] : memref<f32>
  %out = memref.alloc() : memref<128xf32>
  linalg.map { math.exp } ins(%buffer : memref<128xf32>) outs(%out : memref<128xf32>)
  return
}
// CHECK: %is_apart = arith.ori
// CHECK: %source = arith.select %is_apart
// CHECK: scf.if
// CHECK:   memref.copy
// CHECK: memref.store
// CHECK: linalg.generic ... ins(%source :

// CASE: a short block
// UNCHANGED: Below 128 lanes, a loop of unknown length costs more than the padding does.
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %n: index, %padding: f32) {
  %buffer = memref.alloc() : memref<64xf32>
  linalg.fill ins(%padding : f32) outs(%buffer : memref<64xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<64xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  %out = memref.alloc() : memref<64xf32>
  linalg.map { math.exp } ins(%buffer : memref<64xf32>) outs(%out : memref<64xf32>)
  return
}

// CASE: a test of the load's own count holds in the kept lanes, and fails in the rest
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %n: index, %padding: f32) {
  %limit = arith.index_cast %n : index to i32
  %buffer = memref.alloc() : memref<128xf32>
  linalg.fill ins(%padding : f32) outs(%buffer : memref<128xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<128xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  %out = memref.alloc() : memref<128xi1>
  linalg.map ins(%buffer : memref<128xf32>) outs(%out : memref<128xi1>) (%element: f32, %old: i1) {
    %index = linalg.index 0 : index
    %lane = arith.index_cast %index : index to i32
    %mask = arith.cmpi slt, %lane, %limit : i32
    linalg.yield %mask : i1
  }
  return
}
// CHECK: linalg.generic ... ins(%view :
// CHECK:   arith.constant true
// CHECK: linalg.generic ... ins(%padding :
// CHECK:   arith.constant false
// COUNT-0: arith.cmpi
