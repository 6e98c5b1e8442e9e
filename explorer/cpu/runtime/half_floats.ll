; The fp16 and bf16 conversions that LLVM calls where the CPU has no instruction. Not every libgcc has them.
; All round to nearest, ties to even.

define weak bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %top = lshr i32 %bits, 16
  %odd = and i32 %top, 1
  %nudge = add i32 %odd, 32767
  %nudged = add i32 %bits, %nudge
  %rounded = lshr i32 %nudged, 16
  %quiet = or i32 %top, 64
  %nan = fcmp uno float %x, %x
  %wide = select i1 %nan, i32 %quiet, i32 %rounded
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

define weak half @__truncsfhf2(float %x) {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7FFFFFFF
  %top = lshr i32 %bits, 16
  %sign = and i32 %top, u0x8000
  ; Adding 0.5 rounds a subnormal's digits into the lowest bits.
  %magnitude = bitcast i32 %size to float
  %lifted = fadd float %magnitude, 0.5
  %lifted.bits = bitcast float %lifted to i32
  %subnormal = sub i32 %lifted.bits, u0x3F000000
  %kept = lshr i32 %size, 13
  %odd = and i32 %kept, 1
  %rebiased = sub i32 %size, u0x37FFF001
  %nudged = add i32 %rebiased, %odd
  %rounded = lshr i32 %nudged, 13
  %normal = call i32 @llvm.umin.i32(i32 %rounded, i32 u0x7C00)
  %tiny = icmp ult i32 %size, u0x38800000
  %number = select i1 %tiny, i32 %subnormal, i32 %normal
  %nan = fcmp uno float %x, %x
  %unsigned = select i1 %nan, i32 u0x7E00, i32 %number
  %wide = or i32 %unsigned, %sign
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}

define weak float @__extendhfsf2(half %x) {
  %narrow = bitcast half %x to i16
  %bits = zext i16 %narrow to i32
  %size = and i32 %bits, u0x7FFF
  %sign.low = and i32 %bits, u0x8000
  %sign = shl i32 %sign.low, 16
  %moved = shl i32 %size, 13
  %small = bitcast i32 %moved to float
  %scaled = fmul float %small, 0x46F0000000000000   ; 2^112, the difference of the biases
  %number = bitcast float %scaled to i32
  %special = or i32 %moved, u0x7F800000
  %finite = icmp ult i32 %size, u0x7C00
  %unsigned = select i1 %finite, i32 %number, i32 %special
  %wide = or i32 %unsigned, %sign
  %result = bitcast i32 %wide to float
  ret float %result
}

define weak bfloat @__truncdfbf2(double %x) {
  %single = call float @round_to_odd(double %x)
  %result = call bfloat @__truncsfbf2(float %single)
  ret bfloat %result
}

define weak half @__truncdfhf2(double %x) {
  %single = call float @round_to_odd(double %x)
  %result = call half @__truncsfhf2(float %single)
  ret half %result
}

; Keeps the fact that digits were lost in the last bit, so that rounding again is as good as rounding once.
define private float @round_to_odd(double %x) {
  %nearest = fptrunc double %x to float
  %back = fpext float %nearest to double
  %inexact = fcmp one double %back, %x
  %back.size = call double @llvm.fabs.f64(double %back)
  %size = call double @llvm.fabs.f64(double %x)
  %grew = fcmp ogt double %back.size, %size
  %bits = bitcast float %nearest to i32
  %step = zext i1 %grew to i32
  %truncated = sub i32 %bits, %step
  %sticky = zext i1 %inexact to i32
  %odd = or i32 %truncated, %sticky
  %result = bitcast i32 %odd to float
  ret float %result
}
