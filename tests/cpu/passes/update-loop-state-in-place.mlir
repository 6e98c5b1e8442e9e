// A loop writes the next value of a tensor that it carries over the last, so that both share one buffer.

// CASE: the next value is written over the last
func.func @repeat(%first: tensor<8xf32>, %from: index, %to: index, %step: index) -> tensor<8xf32> {
  %last = scf.for %i = %from to %to step %step iter_args(%state = %first) -> tensor<8xf32> {
    %empty = tensor.empty() : tensor<8xf32>
    %next = linalg.map { math.exp } ins(%state : tensor<8xf32>) outs(%empty : tensor<8xf32>)
    scf.yield %next : tensor<8xf32>
  }
  return %last : tensor<8xf32>
}
// CHECK:      iter_args(%state = %first)
// CHECK:      %next = linalg.map { math.exp } ins(%state : tensor<8xf32>) outs(%state :
// CHECK-NEXT: scf.yield %next

// CASE: a value that is still needed is overwritten only at the end
func.func @repeat(%first: tensor<8xf32>, %from: index, %to: index, %step: index) -> tensor<8xf32> {
  %last = scf.for %i = %from to %to step %step iter_args(%state = %first) -> tensor<8xf32> {
    %empty = tensor.empty() : tensor<8xf32>
    %next = linalg.map { math.exp } ins(%state : tensor<8xf32>) outs(%empty : tensor<8xf32>)
    func.call @show(%state) : (tensor<8xf32>) -> ()
    scf.yield %next : tensor<8xf32>
  }
  return %last : tensor<8xf32>
}
func.func private @show(tensor<8xf32>)
// CHECK:      iter_args(%state = %first)
// CHECK-NEXT: %empty = tensor.empty
// CHECK-NEXT: %next = linalg.map ... outs(%empty :
// CHECK-NEXT: call @show(%state)
// CHECK-NEXT: %copied = linalg.copy ins(%next : tensor<8xf32>) outs(%state :
// CHECK-NEXT: scf.yield %copied

// CASE: an accumulator
// UNCHANGED: The product is already added into the tensor that the loop carries.
!matrix = tensor<4x4xf32>
func.func @accumulate(%a: !matrix, %first: !matrix, %from: index, %to: index, %step: index) -> !matrix {
  %last = scf.for %i = %from to %to step %step iter_args(%total = %first) -> !matrix {
    %next = linalg.matmul ins(%a, %a : !matrix, !matrix) outs(%total : !matrix) -> !matrix
    scf.yield %next : !matrix
  }
  return %last : !matrix
}
