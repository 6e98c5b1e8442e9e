// Prints TTIR in MLIR's generic syntax, which upstream MLIR can read without knowing Triton's dialect.

// CASE: an operation becomes a quoted name, operands, attributes and a type
tt.func @kernel(%out: !tt.ptr<i32>) {
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %id = tt.get_program_id y : i32
  tt.store %out, %id : !tt.ptr<i32>
  tt.return
}
// CHECK:      "tt.func"() ({
// CHECK:        "tt.make_range"() {end = 8 : i32, start = 0 : i32} : () -> tensor<8xi32>
// CHECK-NEXT:   %id = "tt.get_program_id"() {axis = 1 : i32} : () -> i32
// CHECK-NEXT:   "tt.store"(%out, %id)
// CHECK-NEXT:   "tt.return"()
// CHECK-NEXT: }) {...sym_name = "kernel"
// COUNT-1: "tt.func"
