// Tells the runtime of each access to an argument, and of each cast that is out of range.

// CASE: a block is checked a row at a time, and a buffer of the program's own is not
func.func @kernel(%x: memref<f32>, %gx: i32, %gy: i32, %gz: i32, %px: i32, %py: i32, %pz: i32) {
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [4, 8], strides: [100, 1] : memref<f32> to memref<4x8xf32, strided<[100, 1]>>
  %block = memref.alloc() : memref<4x8xf32>
  %other = memref.alloc() : memref<4x8xf32>
  memref.copy %view, %block : memref<4x8xf32, strided<[100, 1]>> to memref<4x8xf32>
  memref.copy %block, %other : memref<4x8xf32> to memref<4x8xf32>
  return
}
// CHECK:      constant @triton_cpu_sites(
// CHECK:      call @triton_cpu_check_begin(
// CHECK:      scf.for
// CHECK:      call @triton_cpu_check_row(
// CHECK-NEXT: }
// CHECK-NEXT: memref.copy
// CHECK-NEXT: memref.copy

// CASE: a store hands over its value first
func.func @kernel(%out: memref<f32>, %value: f32, %gx: i32, %gy: i32, %gz: i32, %px: i32, %py: i32, %pz: i32) {
  memref.store %value, %out[] : memref<f32>
  return
}
// CHECK:      memref.store %arg1, %alloca[]
// CHECK:      call @triton_cpu_check_row(
// CHECK-NEXT: }
// CHECK-NEXT: memref.store %arg1, %arg0[]

// CASE: a cast calls the runtime only for what does not fit
func.func @kernel(%value: f32, %gx: i32, %gy: i32, %gz: i32, %px: i32, %py: i32, %pz: i32) -> i8 {
  %small = arith.fptosi %value : f32 to i8
  return %small : i8
}
// CHECK:      arith.constant -1.280000e+02
// CHECK:      arith.constant 1.280000e+02
// CHECK:      } else {
// CHECK:      call @triton_cpu_check_cast(

// CASE: a view that is never used
// UNCHANGED: A pointer may lie anywhere, as long as nothing is read or written through it.
func.func @kernel(%x: memref<f32>, %offset: index) {
  %view = memref.reinterpret_cast %x to offset: [%offset], sizes: [], strides: [] : memref<f32> to memref<f32, strided<[], offset: ?>>
  return
}
