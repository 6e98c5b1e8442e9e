// bf16 that is only moved is moved as 16-bit integers.

// CASE: a load, a choice and a store
llvm.func @copy(%from: !llvm.ptr, %to: !llvm.ptr, %is_kept: i1, %other: bf16) {
  %loaded = llvm.load %from : !llvm.ptr -> bf16
  %chosen = llvm.select %is_kept, %loaded, %other : i1, bf16
  llvm.store %chosen, %to : bf16, !llvm.ptr
  llvm.return
}
// CHECK: %other_bits = llvm.bitcast %other : bf16 to i16
// CHECK: %bits = llvm.load %from : !llvm.ptr -> i16
// CHECK: %either = llvm.select %is_kept, %bits, %other_bits : i1, i16
// CHECK: llvm.store %either, %to : i16

// CASE: fp16
// UNCHANGED: LLVM has registers for it.
llvm.func @copy(%from: !llvm.ptr, %to: !llvm.ptr) {
  %loaded = llvm.load %from : !llvm.ptr -> f16
  llvm.store %loaded, %to : f16, !llvm.ptr
  llvm.return
}
