// Stops LLVM from turning a loop that copies or fills a block into a call of the C library.

// CASE: a function with a body gets no calls of memcpy, memmove or memset
llvm.func @kernel() {
  llvm.return
}
// CHECK: @kernel() ... {passthrough = ["no-builtin-memcpy", "no-builtin-memmove", "no-builtin-memset"]}

// CASE: a declaration
// UNCHANGED: Its body is compiled elsewhere.
llvm.func @erff(f32) -> f32
