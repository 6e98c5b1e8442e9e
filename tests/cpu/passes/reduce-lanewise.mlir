// Reduces a long row in many lanes first, so that a combiner of several operations vectorises.

// CASE: a row of 128 is reduced to 32 lanes, then to 8, and then to one
tt.func @kernel(%x: tensor<128xf32>) {
  %largest = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %is_larger = arith.cmpf ogt, %a, %b : f32
    %larger = arith.select %is_larger, %a, %b : f32
    tt.reduce.return %larger : f32
  }) : (tensor<128xf32>) -> f32
  tt.return
}
// CHECK:      %folded = "tt.reshape"(%x) : (tensor<128xf32>) -> tensor<4x32xf32>
// CHECK-NEXT: %lanes = "tt.reduce"(%folded)
// CHECK:      }) {axis = 0 : i32} : (tensor<4x32xf32>) -> tensor<32xf32>
// CHECK-NEXT: "tt.reshape"(%lanes) : (tensor<32xf32>) -> tensor<4x8xf32>
// CHECK:      }) {axis = 0 : i32} : (tensor<8xf32>) -> f32

// CASE: a reduction down the columns
// UNCHANGED: Folding the rows would combine elements of different columns.
tt.func @kernel(%x: tensor<4x128xf32>) {
  %largest = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %is_larger = arith.cmpf ogt, %a, %b : f32
    %larger = arith.select %is_larger, %a, %b : f32
    tt.reduce.return %larger : f32
  }) : (tensor<4x128xf32>) -> tensor<128xf32>
  tt.return
}

// CASE: a short row
// UNCHANGED: Below 32 elements, the second reduction costs more than the first saves.
tt.func @kernel(%x: tensor<16xf32>) {
  %largest = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %is_larger = arith.cmpf ogt, %a, %b : f32
    %larger = arith.select %is_larger, %a, %b : f32
    tt.reduce.return %larger : f32
  }) : (tensor<16xf32>) -> f32
  tt.return
}

// CASE: a plain sum
// UNCHANGED: LLVM vectorises a combiner of one operation by itself.
tt.func @kernel(%x: tensor<128xf32>) {
  %total = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<128xf32>) -> f32
  tt.return
}

// CASE: a maximum that keeps a NaN, as Inductor writes it, is one operation
tt.func @kernel(%x: tensor<128xf32>) {
  %largest = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %is_larger = arith.cmpf ogt, %a, %b : f32
    %is_nan = arith.cmpf une, %a, %a : f32
    %wins = arith.ori %is_larger, %is_nan : i1
    %larger = arith.select %wins, %a, %b : f32
    tt.reduce.return %larger : f32
  }) : (tensor<128xf32>) -> f32
  tt.return
}
// CHECK:   arith.maximumf
// COUNT-0: arith.select
// COUNT-1: "tt.reduce"(
