; Runs every program of a grid on a pool of threads, and supplies the functions that kernels call.
;
; Programs are handed out in rising order, in chunks that shrink towards the end. So the threads finish
; together, and a program that waits for one with a lower id never waits in vain.

; Packed by kernel.py, and by aot/c/cpu.c.
%Launch = type {
  ptr,       ; 0  calls the kernel with the arguments
  ptr,       ; 1  the kernel
  ptr,       ; 2  a double: the nanoseconds that one of its programs took last time
  ptr,       ; 3  callback for a printed line; returns nonzero to stop
  ptr,       ; 4  the %Checker of checks.ll, for instrumented code
  i64,       ; 5  threads, at most one for each program
  i64,       ; 6  nonzero if all the threads must run at once
  [3 x i64], ; 7  the grid
  [0 x i64]  ; 8  the arguments
}
%Job = type {
  ptr,       ; 0  the launch
  i64,       ; 1  programs in all
  ptr,       ; 2  the first failure's message
  i64,       ; 3  workers that were offered this job
  [8 x i64], ;    keeps the counter on a cache line of its own
  i64,       ; 5  the next program to hand out
  [8 x i64]
}
%Escape = type { ptr, [64 x i64] }         ; a thread's job, and the jmp_buf that leaves it
%Worker = type { i32, ptr, [14 x i64] }    ; state, job, semaphore
                                           ; states: 0 idle, 1 asleep, 2 offered a job, 3 working

@workers = internal global [1024 x %Worker] zeroinitializer, align 128
@started = internal global i64 0
@taken = internal global i32 0             ; the pool serves one job at a time
@escape_key = internal global i32 0
@stack_key = internal global i32 0
@no_thread = private constant [38 x i8] c"Cannot start a thread for the launch.\00"
@no_message = private constant [1 x i8] zeroinitializer

@worth_sharing_ns = internal constant double 15000.0
@spin_ns = internal constant i64 200000
@stack_needed = internal constant i64 1572864   ; a kernel's 1 MiB, and room for libc and the callbacks
@stack_given = internal constant i64 4194304

declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare i32 @clock_gettime(i32, ptr)
declare void @free(ptr)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_attr_getstack(ptr, ptr, ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_getattr_np(i64, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_join(i64, ptr)
declare i32 @pthread_key_create(ptr, ptr)
declare i64 @pthread_self()
declare i32 @pthread_setspecific(i32, ptr)
declare i32 @sched_yield()
declare i32 @sem_init(ptr, i32, i32)
declare i32 @sem_post(ptr)
declare i32 @sem_wait(ptr)
declare ptr @strdup(ptr)
declare i32 @usleep(i32)

; ---- Called from Python, and from the C of an ahead-of-time build

define void @triton_cpu_initialise() {
  call i32 @pthread_key_create(ptr @escape_key, ptr null)
  call i32 @pthread_key_create(ptr @stack_key, ptr null)
  ret void
}

; A forked child has none of its parent's threads.
define void @triton_cpu_forget_workers() {
  store i64 0, ptr @started
  store i32 0, ptr @taken
  ret void
}

; Returns null, or a message for the caller to free.
define ptr @triton_cpu_launch(ptr %launch) {
  %thread = alloca i64
  %result = alloca ptr
  %here = ptrtoint ptr %thread to i64
  %bottom = call i64 @stack_bottom()
  %room = sub i64 %here, %bottom
  %needed = load i64, ptr @stack_needed
  %roomy = icmp sge i64 %room, %needed
  br i1 %roomy, label %in_place, label %elsewhere
in_place:
  %failure = call ptr @run_job(ptr %launch)
  ret ptr %failure
elsewhere:
  %spawned = call i1 @spawn(ptr %thread, ptr @run_job, ptr %launch)
  br i1 %spawned, label %join, label %refuse
join:
  %id = load i64, ptr %thread
  call i32 @pthread_join(i64 %id, ptr %result)
  %its_failure = load ptr, ptr %result
  ret ptr %its_failure
refuse:
  %message = call ptr @strdup(ptr @no_thread)
  ret ptr %message
}

; ---- Called from kernels

define void @triton_cpu_fail(ptr %message) noreturn {
  %escape = call ptr @this_escape()
  %job = load ptr, ptr %escape
  call void @record_failure(ptr %job, ptr %message)
  %buffer = getelementptr %Escape, ptr %escape, i64 0, i32 1
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
}

define void @triton_cpu_print(ptr %line) {
  %launch = call ptr @this_launch()
  %field = getelementptr %Launch, ptr %launch, i64 0, i32 3
  %callback = load ptr, ptr %field
  %stop = call i32 %callback(ptr %line)
  %fine = icmp eq i32 %stop, 0
  br i1 %fine, label %carry_on, label %leave
carry_on:
  ret void
leave:
  call void @triton_cpu_fail(ptr @no_message)
  unreachable
}

define ptr @triton_cpu_checker() {
  %launch = call ptr @this_launch()
  %field = getelementptr %Launch, ptr %launch, i64 0, i32 4
  %checker = load ptr, ptr %field
  ret ptr %checker
}

; C does not say how long its arrays are, so an ahead-of-time build has these in place of checks.ll.
define i64 @triton_cpu_check_begin() {
  ret i64 0
}

define void @triton_cpu_check_row() {
  ret void
}

define i64 @triton_cpu_check_cast() {
  ret i64 0
}

; What code with `debug` calls in a saved file of format 1. Its run is checked like any other.
define void @triton_cpu_access() {
  ret void
}

define internal ptr @this_escape() {
  %key = load i32, ptr @escape_key
  %escape = call ptr @pthread_getspecific(i32 %key)
  ret ptr %escape
}

define internal ptr @this_launch() {
  %escape = call ptr @this_escape()
  %job = load ptr, ptr %escape
  %launch = load ptr, ptr %job
  ret ptr %launch
}

define internal void @record_failure(ptr %job, ptr %message) {
  %copy = call ptr @strdup(ptr %message)
  %failure = getelementptr %Job, ptr %job, i64 0, i32 2
  %swap = cmpxchg ptr %failure, ptr null, ptr %copy seq_cst seq_cst
  %first = extractvalue { ptr, i1 } %swap, 1
  %unused = select i1 %first, ptr null, ptr %copy
  call void @free(ptr %unused)
  ret void
}

; ---- The job

define internal ptr @run_job(ptr %launch) {
  %job = alloca %Job, align 64
  store %Job zeroinitializer, ptr %job
  store ptr %launch, ptr %job
  %gx = call i64 @grid(ptr %launch, i64 0)
  %gy = call i64 @grid(ptr %launch, i64 1)
  %gz = call i64 @grid(ptr %launch, i64 2)
  %plane = mul i64 %gx, %gy
  %total = mul i64 %plane, %gz
  %total.field = getelementptr %Job, ptr %job, i64 0, i32 1
  store i64 %total, ptr %total.field
  %threads = call i64 @threads(ptr %job)
  %alone = icmp eq i64 %threads, 1
  %role = select i1 %alone, ptr @help, ptr @lead
  call void @escapable(ptr %role, ptr %job)
  call void @dismiss(ptr %job)
  %failure.field = getelementptr %Job, ptr %job, i64 0, i32 2
  %failure = load ptr, ptr %failure.field
  ret ptr %failure
}

; Calls %role so that triton_cpu_fail can return from it.
define internal void @escapable(ptr %role, ptr %job) noinline {
  %escape = alloca %Escape, align 16
  store ptr %job, ptr %escape
  %key = load i32, ptr @escape_key
  call i32 @pthread_setspecific(i32 %key, ptr %escape)
  %buffer = getelementptr %Escape, ptr %escape, i64 0, i32 1
  %jumped = call i32 @_setjmp(ptr %buffer) returns_twice
  %fresh = icmp eq i32 %jumped, 0
  br i1 %fresh, label %run, label %done
run:
  call void %role(ptr %job)
  br label %done
done:
  ret void
}

define internal void @help(ptr %job) {
  br label %again
again:
  %count = call i64 @run_chunk(ptr %job)
  %finished = icmp eq i64 %count, 0
  br i1 %finished, label %done, label %again
done:
  ret void
}

; The caller's part. It calls in workers once the launch is expected to take long, or has done so.
define internal void @lead(ptr %job) {
entry:
  %launch = load ptr, ptr %job
  %cost.field = getelementptr %Launch, ptr %launch, i64 0, i32 2
  %cost.place = load ptr, ptr %cost.field
  %cost = load atomic double, ptr %cost.place monotonic, align 8
  %total.field = getelementptr %Job, ptr %job, i64 0, i32 1
  %total = load i64, ptr %total.field
  %programs = uitofp i64 %total to double
  %expected = fmul double %cost, %programs
  %worth = load double, ptr @worth_sharing_ns
  %cooperative = call i1 @is_cooperative(ptr %job)
  %start = call i64 @now()
  br label %again
again:
  %ran = phi i64 [ 0, %entry ], [ %ran.next, %work ]
  %ns = phi double [ %expected, %entry ], [ %elapsed, %work ]
  %long = fcmp ogt double %ns, %worth
  %share = or i1 %long, %cooperative
  br i1 %share, label %call_in, label %work
call_in:
  call void @recruit(ptr %job)
  br label %work
work:
  %count = call i64 @run_chunk(ptr %job)
  %ran.next = add i64 %ran, %count
  %time = call i64 @now()
  %since = sub i64 %time, %start
  %elapsed = uitofp i64 %since to double
  %finished = icmp eq i64 %count, 0
  br i1 %finished, label %done, label %again
done:
  %some = call i64 @llvm.umax.i64(i64 %ran, i64 1)
  %divisor = uitofp i64 %some to double
  %measured = fdiv double %elapsed, %divisor
  store atomic double %measured, ptr %cost.place monotonic, align 8
  ret void
}

; Runs the next chunk and returns its size, which is 0 when nothing is left or a program has failed.
define internal i64 @run_chunk(ptr %job) {
entry:
  %total.field = getelementptr %Job, ptr %job, i64 0, i32 1
  %total = load i64, ptr %total.field
  %next.field = getelementptr %Job, ptr %job, i64 0, i32 5
  %next = load atomic i64, ptr %next.field monotonic, align 8
  %left = sub i64 %total, %next
  %threads = call i64 @threads(ptr %job)
  %parts = shl i64 %threads, 1
  %part = sdiv i64 %left, %parts
  %size = call i64 @llvm.smax.i64(i64 %part, i64 1)
  %first = atomicrmw add ptr %next.field, i64 %size monotonic
  %beyond = add i64 %first, %size
  %end = call i64 @llvm.smin.i64(i64 %beyond, i64 %total)
  %any = icmp slt i64 %first, %end
  br i1 %any, label %prepare, label %nothing
prepare:
  %launch = load ptr, ptr %job
  %call = load ptr, ptr %launch
  %kernel.field = getelementptr %Launch, ptr %launch, i64 0, i32 1
  %kernel = load ptr, ptr %kernel.field
  %arguments = getelementptr %Launch, ptr %launch, i64 0, i32 8
  %failure.field = getelementptr %Job, ptr %job, i64 0, i32 2
  %gx = call i64 @grid(ptr %launch, i64 0)
  %gy = call i64 @grid(ptr %launch, i64 1)
  %gz = call i64 @grid(ptr %launch, i64 2)
  %first.x = urem i64 %first, %gx
  %first.row = udiv i64 %first, %gx
  %first.y = urem i64 %first.row, %gy
  %first.z = udiv i64 %first.row, %gy
  br label %check
check:
  %index = phi i64 [ %first, %prepare ], [ %index.next, %run ]
  %x = phi i64 [ %first.x, %prepare ], [ %x.next, %run ]
  %y = phi i64 [ %first.y, %prepare ], [ %y.next, %run ]
  %z = phi i64 [ %first.z, %prepare ], [ %z.next, %run ]
  %failure = load atomic ptr, ptr %failure.field monotonic, align 8
  %fine = icmp eq ptr %failure, null
  br i1 %fine, label %run, label %nothing
run:
  call void %call(ptr %kernel, ptr %arguments, i64 %gx, i64 %gy, i64 %gz, i64 %x, i64 %y, i64 %z)
  %x.up = add i64 %x, 1
  %x.wraps = icmp eq i64 %x.up, %gx
  %x.next = select i1 %x.wraps, i64 0, i64 %x.up
  %y.carry = zext i1 %x.wraps to i64
  %y.up = add i64 %y, %y.carry
  %y.wraps = icmp eq i64 %y.up, %gy
  %y.next = select i1 %y.wraps, i64 0, i64 %y.up
  %z.carry = zext i1 %y.wraps to i64
  %z.next = add i64 %z, %z.carry
  %index.next = add i64 %index, 1
  %more = icmp slt i64 %index.next, %end
  br i1 %more, label %check, label %done
done:
  %count = sub i64 %end, %first
  ret i64 %count
nothing:
  ret i64 0
}

define internal i64 @grid(ptr %launch, i64 %axis) {
  %field = getelementptr %Launch, ptr %launch, i64 0, i32 7, i64 %axis
  %size = load i64, ptr %field
  ret i64 %size
}

define internal i64 @threads(ptr %job) {
  %launch = load ptr, ptr %job
  %field = getelementptr %Launch, ptr %launch, i64 0, i32 5
  %threads = load i64, ptr %field
  ret i64 %threads
}

define internal i1 @is_cooperative(ptr %job) {
  %launch = load ptr, ptr %job
  %field = getelementptr %Launch, ptr %launch, i64 0, i32 6
  %flag = load i64, ptr %field
  %set = icmp ne i64 %flag, 0
  ret i1 %set
}

; ---- The pool

; Offers the job to workers, unless it has them already. While another job has the pool, only a
; cooperative one waits: any other carries on alone and asks again after its next chunk.
define internal void @recruit(ptr %job) {
entry:
  %offered.field = getelementptr %Job, ptr %job, i64 0, i32 3
  %offered = load i64, ptr %offered.field
  %cooperative = call i1 @is_cooperative(ptr %job)
  %threads = call i64 @threads(ptr %job)
  %wanted = sub i64 %threads, 1
  %alone = icmp eq i64 %offered, 0
  br i1 %alone, label %take, label %done
take:
  %swap = cmpxchg ptr @taken, i32 0, i32 1 acquire monotonic
  %ours = extractvalue { i32, i1 } %swap, 1
  br i1 %ours, label %staff, label %busy
busy:
  br i1 %cooperative, label %wait, label %done
wait:
  call i32 @usleep(i32 50)
  br label %take
staff:
  %count = call i64 @start_workers(i64 %wanted)
  store i64 %count, ptr %offered.field
  %short = icmp ult i64 %count, %wanted
  %hopeless = and i1 %short, %cooperative
  br i1 %hopeless, label %refuse, label %count_them
refuse:
  call void @record_failure(ptr %job, ptr @no_thread)
  br label %count_them
count_them:
  %none = icmp eq i64 %count, 0
  br i1 %none, label %give_back, label %offer
give_back:
  store atomic i32 0, ptr @taken release, align 4
  br label %done
offer:
  %i = phi i64 [ 0, %count_them ], [ %i.next, %offered_one ]
  %worker = getelementptr %Worker, ptr @workers, i64 %i
  %job.field = getelementptr %Worker, ptr %worker, i64 0, i32 1
  store ptr %job, ptr %job.field
  %was = atomicrmw xchg ptr %worker, i32 2 seq_cst
  %asleep = icmp eq i32 %was, 1
  br i1 %asleep, label %wake, label %offered_one
wake:
  %semaphore = getelementptr %Worker, ptr %worker, i64 0, i32 2
  call i32 @sem_post(ptr %semaphore)
  br label %offered_one
offered_one:
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, %count
  br i1 %more, label %offer, label %done
done:
  ret void
}

; Withdraws the offers that nobody took, waits for the workers that did, and frees the pool.
define internal void @dismiss(ptr %job) {
entry:
  %offered.field = getelementptr %Job, ptr %job, i64 0, i32 3
  %offered = load i64, ptr %offered.field
  %alone = icmp eq i64 %offered, 0
  br i1 %alone, label %done, label %begin
begin:
  %start = call i64 @now()
  br label %withdraw
withdraw:
  %i = phi i64 [ 0, %begin ], [ %i, %spin ], [ %i, %doze ], [ %i.next, %gone ]
  %worker = getelementptr %Worker, ptr @workers, i64 %i
  %swap = cmpxchg ptr %worker, i32 2, i32 0 seq_cst seq_cst
  %state = extractvalue { i32, i1 } %swap, 0
  %working = icmp eq i32 %state, 3
  br i1 %working, label %wait, label %gone
wait:
  %soon = call i1 @within_spin(i64 %start)
  br i1 %soon, label %spin, label %doze
spin:
  call i32 @sched_yield()
  br label %withdraw
doze:
  call i32 @usleep(i32 1)
  br label %withdraw
gone:
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, %offered
  br i1 %more, label %withdraw, label %release
release:
  store atomic i32 0, ptr @taken release, align 4
  br label %done
done:
  ret void
}

; A worker's life. It spins for a moment after each job, since launches tend to come in runs.
define internal ptr @serve(ptr %worker) {
  br label %rest
rest:
  %start = call i64 @now()
  br label %look
look:
  %swap = cmpxchg ptr %worker, i32 2, i32 3 seq_cst seq_cst
  %hired = extractvalue { i32, i1 } %swap, 1
  br i1 %hired, label %work, label %idle
work:
  %job.field = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %job = load ptr, ptr %job.field
  call void @escapable(ptr @help, ptr %job)
  store atomic i32 0, ptr %worker release, align 4
  br label %rest
idle:
  %soon = call i1 @within_spin(i64 %start)
  br i1 %soon, label %spin, label %lie_down
spin:
  call i32 @sched_yield()
  br label %look
lie_down:
  %drowse = cmpxchg ptr %worker, i32 0, i32 1 seq_cst seq_cst
  %state = extractvalue { i32, i1 } %drowse, 0
  %offered = icmp eq i32 %state, 2
  br i1 %offered, label %look, label %sleep
sleep:
  %semaphore = getelementptr %Worker, ptr %worker, i64 0, i32 2
  call i32 @sem_wait(ptr %semaphore)
  br label %rest
}

; Returns how many of the wanted workers there are.
define internal i64 @start_workers(i64 %wanted) {
  %thread = alloca i64
  br label %count
count:
  %have = load i64, ptr @started
  %enough = icmp uge i64 %have, %wanted
  br i1 %enough, label %done, label %start
start:
  %worker = getelementptr %Worker, ptr @workers, i64 %have
  store i32 0, ptr %worker
  %semaphore = getelementptr %Worker, ptr %worker, i64 0, i32 2
  call i32 @sem_init(ptr %semaphore, i32 0, i32 0)
  %spawned = call i1 @spawn(ptr %thread, ptr @serve, ptr %worker)
  br i1 %spawned, label %note, label %done
note:
  %more = add i64 %have, 1
  store i64 %more, ptr @started
  br label %count
done:
  %ready = call i64 @llvm.umin.i64(i64 %have, i64 %wanted)
  ret i64 %ready
}

; ---- Threads and time

define internal i1 @spawn(ptr %thread, ptr %function, ptr %argument) {
  %attributes = alloca [16 x i64]
  call i32 @pthread_attr_init(ptr %attributes)
  %size = load i64, ptr @stack_given
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 %size)
  %error = call i32 @pthread_create(ptr %thread, ptr %attributes, ptr %function, ptr %argument)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %spawned = icmp eq i32 %error, 0
  ret i1 %spawned
}

; The lowest address of this thread's stack, asked of libc once. Unknown counts as no room at all.
define internal i64 @stack_bottom() {
  %attributes = alloca [16 x i64]
  %bottom = alloca ptr
  %size = alloca i64
  %key = load i32, ptr @stack_key
  %known = call ptr @pthread_getspecific(i32 %key)
  store ptr %known, ptr %bottom
  %new = icmp eq ptr %known, null
  br i1 %new, label %ask, label %done
ask:
  %self = call i64 @pthread_self()
  %error = call i32 @pthread_getattr_np(i64 %self, ptr %attributes)
  %answered = icmp eq i32 %error, 0
  br i1 %answered, label %keep, label %unknown
keep:
  call i32 @pthread_attr_getstack(ptr %attributes, ptr %bottom, ptr %size)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %found = load ptr, ptr %bottom
  call i32 @pthread_setspecific(i32 %key, ptr %found)
  br label %done
done:
  %address = load i64, ptr %bottom
  ret i64 %address
unknown:
  ret i64 9223372036854775807
}

define internal i1 @within_spin(i64 %start) {
  %time = call i64 @now()
  %since = sub i64 %time, %start
  %limit = load i64, ptr @spin_ns
  %within = icmp ult i64 %since, %limit
  ret i1 %within
}

define internal i64 @now() {
  %time = alloca [2 x i64]
  call i32 @clock_gettime(i32 1, ptr %time)   ; CLOCK_MONOTONIC
  %seconds = load i64, ptr %time
  %rest.field = getelementptr i64, ptr %time, i64 1
  %rest = load i64, ptr %rest.field
  %whole = mul i64 %seconds, 1000000000
  %ns = add i64 %whole, %rest
  ret i64 %ns
}
