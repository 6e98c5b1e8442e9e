; Counts where a timer's signal finds the threads that run a kernel. sampling.py lays out these types too.

%Sampler = type {
  ptr,       ; 0  calls the kernel with the arguments
  ptr,       ; 1  the kernel
  ptr,       ; 2  callback that starts a timer for this thread, and returns its %Thread
  i32,       ; 3  the key under which a thread keeps that
  i64,       ; 4  the address of the code's first byte
  i64,       ; 5  its bytes
  ptr,       ; 6  an i8 for each: nonzero if it is the last of a call
  ptr,       ; 7  an i64 for each: its samples. One more counts those that belong to none
  i64,       ; 8  where a ucontext_t has the program counter,
  i64,       ; 9  the stack pointer,
  i64        ; 10 and the link register
}
%Thread = type { ptr, ptr }                ; its sampler; while in a program, the top of that one's stack

declare ptr @pthread_getspecific(i32)
declare i32 @pthread_setspecific(i32, ptr)

; Stands in for the kernel's caller, so that only the time inside programs counts.
define void @call_sampled(ptr %sampler, ptr %arguments, i64 %gx, i64 %gy, i64 %gz, i64 %x, i64 %y, i64 %z) {
entry:
  %top = alloca i64
  %key.field = getelementptr %Sampler, ptr %sampler, i64 0, i32 3
  %key = load i32, ptr %key.field
  %known = call ptr @pthread_getspecific(i32 %key)
  %first = icmp eq ptr %known, null
  br i1 %first, label %enrol, label %run
enrol:
  %enrol.field = getelementptr %Sampler, ptr %sampler, i64 0, i32 2
  %callback = load ptr, ptr %enrol.field
  %new = call ptr %callback()
  call i32 @pthread_setspecific(i32 %key, ptr %new)
  br label %run
run:
  %thread = phi ptr [ %known, %entry ], [ %new, %enrol ]
  %top.field = getelementptr %Thread, ptr %thread, i64 0, i32 1
  %call = load ptr, ptr %sampler
  %kernel.field = getelementptr %Sampler, ptr %sampler, i64 0, i32 1
  %kernel = load ptr, ptr %kernel.field
  store volatile ptr %top, ptr %top.field
  call void %call(ptr %kernel, ptr %arguments, i64 %gx, i64 %gy, i64 %gz, i64 %x, i64 %y, i64 %z)
  store volatile ptr null, ptr %top.field
  ret void
}

; In a library's function, the sample goes to the kernel's call of it, whose return address is in the link
; register or is the nearest on the stack.
define void @on_tick(i32 %signal, ptr %info, ptr %context) {
entry:
  %value.field = getelementptr i8, ptr %info, i64 24   ; si_value
  %thread = load ptr, ptr %value.field
  %sampler = load ptr, ptr %thread
  %top.field = getelementptr %Thread, ptr %thread, i64 0, i32 1
  %top = load volatile ptr, ptr %top.field
  %between = icmp eq ptr %top, null
  br i1 %between, label %done, label %locate
locate:
  %start = call i64 @word(ptr %sampler, i64 4)
  %size = call i64 @word(ptr %sampler, i64 5)
  %pc = call i64 @register(ptr %sampler, ptr %context, i64 8)
  %offset = sub i64 %pc, %start
  %ours = icmp ult i64 %offset, %size
  br i1 %ours, label %count, label %outside
outside:
  %sp.word = call i64 @register(ptr %sampler, ptr %context, i64 9)
  %sp = inttoptr i64 %sp.word to ptr
  %link = call i64 @register(ptr %sampler, ptr %context, i64 10)
  %calls.word = call i64 @word(ptr %sampler, i64 6)
  %calls = inttoptr i64 %calls.word to ptr
  br label %try
try:
  %candidate = phi i64 [ %link, %outside ], [ %saved, %pop ]
  %slot = phi ptr [ %sp, %outside ], [ %slot.next, %pop ]
  %after = sub i64 %candidate, %start
  %last = sub i64 %after, 1
  %within = icmp ult i64 %last, %size
  br i1 %within, label %confirm, label %climb
confirm:
  %mark.field = getelementptr i8, ptr %calls, i64 %last
  %mark = load i8, ptr %mark.field
  %returns = icmp ne i8 %mark, 0
  br i1 %returns, label %count, label %climb
climb:
  %more = icmp ult ptr %slot, %top
  br i1 %more, label %pop, label %count
pop:
  %saved = load i64, ptr %slot
  %slot.next = getelementptr i64, ptr %slot, i64 1
  br label %try
count:
  %byte = phi i64 [ %offset, %locate ], [ %last, %confirm ], [ %size, %climb ]
  %counts.word = call i64 @word(ptr %sampler, i64 7)
  %counts = inttoptr i64 %counts.word to ptr
  %counter = getelementptr i64, ptr %counts, i64 %byte
  atomicrmw add ptr %counter, i64 1 monotonic
  br label %done
done:
  ret void
}

define internal i64 @word(ptr %sampler, i64 %number) {
  %field = getelementptr i64, ptr %sampler, i64 %number
  %word = load i64, ptr %field
  ret i64 %word
}

define internal i64 @register(ptr %sampler, ptr %context, i64 %number) {
  %offset = call i64 @word(ptr %sampler, i64 %number)
  %field = getelementptr i8, ptr %context, i64 %offset
  %value = load i64, ptr %field
  ret i64 %value
}
