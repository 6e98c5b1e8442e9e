// A masked copy gets a second version, of known size and with no padding, for when nothing is masked.

// CASE: a masked load pads only if its block is not whole
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %n: index, %padding: f32, %buffer: memref<8xf32>) {
  linalg.fill ins(%padding : f32) outs(%buffer : memref<8xf32>)
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<8xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  return
}
// CHECK:      %is_whole = arith.cmpi eq, %n, %c8
// CHECK-NEXT: scf.if %is_whole {
// CHECK-NEXT:   %whole = memref.reinterpret_cast %x to offset: [0], sizes: [8]
// CHECK-NEXT:   memref.copy %whole, %buffer
// CHECK-NEXT: } else {
// CHECK-NEXT:   linalg.fill ins(%padding : f32) outs(%buffer :
// CHECK-NEXT:   %view = memref.reinterpret_cast %x to offset: [0], sizes: [%n]
// CHECK-NEXT:   %part = memref.subview %buffer
// CHECK-NEXT:   memref.copy %view, %part

// CASE: a whole block is stored with a copy of known size
!prefix = memref<?xf32, strided<[1]>>
func.func @masked_store(%out: memref<f32>, %n: index, %buffer: memref<8xf32>) {
  %view = memref.reinterpret_cast %out to offset: [0], sizes: [%n], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [%n] [1] : memref<8xf32> to !prefix
  memref.copy %part, %view : !prefix to !prefix
  return
}
// CHECK:      scf.if
// CHECK-NEXT:   %whole = memref.reinterpret_cast %out to offset: [0], sizes: [8]
// CHECK-NEXT:   memref.copy %buffer, %whole

// CASE: a mask of known length
// UNCHANGED: 5 lanes of 8 are never the whole block.
!prefix = memref<5xf32, strided<[1]>>
func.func @masked_load(%x: memref<f32>, %buffer: memref<8xf32>) {
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [5], strides: [1] : memref<f32> to !prefix
  %part = memref.subview %buffer[0] [5] [1] : memref<8xf32> to !prefix
  memref.copy %view, %part : !prefix to !prefix
  return
}
