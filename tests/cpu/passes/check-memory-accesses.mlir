// Puts a check of the pointers, under the same mask, before each access.

// CASE: a load and a store are each checked under their own mask
tt.func @kernel(%from: !tt.ptr<f32>, %to: !tt.ptr<f32>, %reads: i1, %writes: i1) {
  %value = tt.load %from, %reads : !tt.ptr<f32>
  tt.store %to, %value, %writes : !tt.ptr<f32>
  tt.return
}
// CHECK:      "debug.check"(%from, %reads) {kind = "load"}
// CHECK-NEXT: "tt.load"(%from, %reads)
// CHECK-NEXT: "debug.check"(%to, %writes) {kind = "store"}
// CHECK-NEXT: "tt.store"(%to, %value, %writes)

// CASE: an access with no mask is always checked
tt.func @kernel(%lock: !tt.ptr<i32>, %old: i32, %new: i32) {
  %seen = tt.atomic_cas acq_rel, gpu, %lock, %old, %new : (!tt.ptr<i32>, i32, i32) -> i32
  tt.return
}
// CHECK:      "debug.check"(%lock) {kind = "atomic"}
// CHECK-NEXT: "tt.atomic_cas"(%lock, %old, %new)

// CASE: pointer arithmetic
// UNCHANGED: A pointer may lie anywhere, as long as nothing is read or written through it.
tt.func @kernel(%x: !tt.ptr<f32>, %offset: i32) {
  %pointer = tt.addptr %x, %offset : !tt.ptr<f32>, i32
  tt.return
}
