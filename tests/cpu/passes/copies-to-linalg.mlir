// Writes a copy as a loop, since a strided memref.copy would call MLIR's runtime library.

// CASE: a strided copy becomes a linalg copy
!spaced = memref<8xf32, strided<[2]>>
func.func @copy(%x: !spaced, %out: memref<8xf32>) {
  memref.copy %x, %out : !spaced to memref<8xf32>
  return
}
// CHECK: linalg.copy ins(%x : ...) outs(%out :
// COUNT-0: memref.copy

// CASE: a copy of one element
// UNCHANGED: A load and a store need no library.
func.func @copy(%x: memref<f32>, %out: memref<f32>) {
  %value = memref.load %x[] : memref<f32>
  memref.store %value, %out[] : memref<f32>
  return
}
