// Moves buffers from the heap to the stack, up to 896 KiB in all.

// CASE: a buffer in a loop is allocated once, on entry
func.func @kernel(%from: index, %to: index, %step: index, %value: f32) {
  scf.for %i = %from to %to step %step {
    %buffer = memref.alloc() : memref<8xf32>
    linalg.fill ins(%value : f32) outs(%buffer : memref<8xf32>)
  }
  return
}
// CHECK:      %buffer = memref.alloca() : memref<8xf32>
// CHECK-NEXT: scf.for
// CHECK-NEXT:   linalg.fill ... outs(%buffer :

// CASE: of two buffers that do not fit together, the smaller moves
func.func @kernel() {
  %large = memref.alloc() : memref<600x1024xi8>
  %small = memref.alloc() : memref<400x1024xi8>
  return
}
// CHECK: memref.alloca() : memref<400x1024xi8>
// CHECK: memref.alloc() : memref<600x1024xi8>

// CASE: a buffer that is carried to the next iteration
// UNCHANGED: With one place on the stack, the last iteration's buffer and this one's would be the same.
func.func @kernel(%first: memref<8xf32>, %from: index, %to: index, %step: index) {
  %last = scf.for %i = %from to %to step %step iter_args(%state = %first) -> memref<8xf32> {
    %next = memref.alloc() : memref<8xf32>
    linalg.map { math.exp } ins(%state : memref<8xf32>) outs(%next : memref<8xf32>)
    scf.yield %next : memref<8xf32>
  }
  return
}

// CASE: a buffer whose view is returned
// UNCHANGED: The view would outlive the stack frame.
func.func @make() -> memref<?xf32> {
  %buffer = memref.alloc() : memref<8xf32>
  %view = memref.cast %buffer : memref<8xf32> to memref<?xf32>
  return %view : memref<?xf32>
}

// CASE: a buffer in a function that the kernel calls
// UNCHANGED: Inlined at several calls, it would take its space several times.
func.func private @callee() {
  %buffer = memref.alloc() : memref<8xf32>
  return
}
