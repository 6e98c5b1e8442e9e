; Checks each row that instrumented code is about to access. memory_checks.py sets this up and reads it.
;
; An array that the launch writes has three planes of stamps, with a stamp for each cell of its memory: the
; last store, a load and an atomic update since then. A stamp is a ticket, which is the number of an event.
; An access that meets another program's stamp logs a conflict, and races.py later asks what ordered the two.

%Checker = type {
  ptr,   ; 0  the sites
  ptr,   ; 1  the spans of the regions, and then an empty one
  i64,   ; 2  regions
  ptr,   ; 3  the events
  i64,   ; 4  room for events
  i64,   ; 5  events so far. Number 0 is never used
  i64,   ; 6  nonzero if storing an equal value conflicts too
  i64,   ; 7  nonzero if a pointer of unknown origin may lead anywhere
  i64,   ; 8  nonzero if atomics may order accesses, so that a site's first conflict may be no race
  i64,   ; 9  nonzero if several threads run programs
  i64,   ; 10 nonzero to stop: 1 from outside, 2 at a stray access
  i64    ; 11 the lock
}
%Site = type {
  i64,   ; 0  0 load, 1 store, 2 atomic update, 3 poll, 4 cast
  i64,   ; 1  the bytes of an element
  ptr,   ; 2  the span of its argument, if that is known
  i64,   ; 3  nonzero if each execution gets a ticket
  i64,   ; 4  nonzero once its conflicts are of no more interest
  i64,   ; 5  the two tickets of its last conflict
  i64,   ; 6  for a cast, the bits to flip in a result that is out of range
  i64,   ; 7  the program of its first stray access or bad cast, or -1
  i64,   ; 8  that address, or the bits of that double
  [2 x i64], ; 9  the lowest and the highest address at which one element needs no call, or else 1 and 0
  i64,   ; 10 a program in which two lanes of this store made the same change, or -1
  i64    ; 11 that address
}
; The gaps and planes are null, or biased so that an address indexes them.
%Span = type {
  i64, i64,      ; 0, 1  the lowest address, and the end
  i64, i64,      ; 2, 3  the same, of what can be read without a fault
  ptr,           ; 4     a byte for each byte: 1 between elements
  i64,           ; 5     log2 of the bytes in a cell
  ptr, ptr, ptr  ; 6, 7, 8  stores, loads, atomic updates
}
%Event = type { i32, i32, i64, i64 }       ; site, the earlier ticket of a conflict or 0, program, address
%Access = type { ptr, i64, i64, i32 }      ; checker, site, program, ticket

@no_message = private constant [1 x i8] zeroinitializer

declare ptr @triton_cpu_checker()
declare void @triton_cpu_fail(ptr) noreturn
declare ptr @memchr(ptr, i32, i64)
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memmove(ptr, ptr, i64)
declare i32 @sched_yield()
declare i32 @usleep(i32)
declare ptr @wmemset(ptr, i32, i64)

; ---- Called from kernels

; Starts one execution of a load, a store or an atomic. Returns its ticket, or 0 if it needs none.
; Puts the site's addresses that need no call at %quiet.
define i64 @triton_cpu_check_begin(i64 %number, i64 %program, i64 %quiet) {
entry:
  call void @give_way(i64 %number)
  %checker = call ptr @enter()
  %site.at = call ptr @site(ptr %checker, i64 %number)
  %site = load %Site, ptr %site.at
  %logged = extractvalue %Site %site, 3
  %range = extractvalue %Site %site, 9
  %range.to = inttoptr i64 %quiet to ptr
  store [2 x i64] %range, ptr %range.to
  %unwanted = icmp eq i64 %logged, 0
  br i1 %unwanted, label %done, label %log
log:
  %new = call i64 @append(ptr %checker, i64 %number, i32 0, i64 %program, i64 0)
  br label %done
done:
  %ticket = phi i64 [ 0, %entry ], [ %new, %log ]
  call void @leave(ptr %checker)
  ret i64 %ticket
}

; Before an atomic, lets the other threads run, or a program that waits would fill the log before they had.
; At the start of a launch it sleeps, since they may not be awake yet.
define internal void @give_way(i64 %number) {
entry:
  %checker = call ptr @triton_cpu_checker()
  %site.at = call ptr @site(ptr %checker, i64 %number)
  %kind = load i64, ptr %site.at
  %threaded.at = getelementptr %Checker, ptr %checker, i64 0, i32 9
  %threaded = load i64, ptr %threaded.at
  %is_threaded = icmp ne i64 %threaded, 0
  %is_atomic = icmp uge i64 %kind, 2
  %may_spin = and i1 %is_threaded, %is_atomic
  br i1 %may_spin, label %choose, label %done
choose:
  %count.at = getelementptr %Checker, ptr %checker, i64 0, i32 5
  %count = load atomic i64, ptr %count.at monotonic, align 8
  %early = icmp ult i64 %count, 64
  br i1 %early, label %sleep, label %yield
sleep:
  call i32 @usleep(i32 1000)
  br label %done
yield:
  call i32 @sched_yield()
  br label %done
done:
  ret void
}

; For a store, %values is where its values are, %step bytes apart.
define void @triton_cpu_check_row(i64 %number, i64 %program, i64 %ticket, i64 %count,
                                  i64 %address, i64 %stride, i64 %values, i64 %step) {
  %empty = icmp slt i64 %count, 1
  br i1 %empty, label %done, label %begin
begin:
  %checker = call ptr @enter()
  %unlogged = icmp eq i64 %ticket, 0
  br i1 %unlogged, label %check, label %locate
locate:                                    ; The event keeps the first address, which for a lock is the lock.
  %event = call ptr @event(ptr %checker, i64 %ticket)
  %first.at = getelementptr %Event, ptr %event, i64 0, i32 3
  %first = load i64, ptr %first.at
  %unset = icmp eq i64 %first, 0
  %kept = select i1 %unset, i64 %address, i64 %first
  store i64 %kept, ptr %first.at
  br label %check
check:
  %stamp = trunc i64 %ticket to i32
  %access.0 = insertvalue %Access poison, ptr %checker, 0
  %access.1 = insertvalue %Access %access.0, i64 %number, 1
  %access.2 = insertvalue %Access %access.1, i64 %program, 2
  %access = insertvalue %Access %access.2, i32 %stamp, 3
  call void @row(%Access %access, i64 %count, i64 %address, i64 %stride, i64 %values, i64 %step)
  call void @leave(ptr %checker)
  br label %done
done:
  ret void
}

define i64 @triton_cpu_check_cast(i64 %number, i64 %program, double %value) {
  %checker = call ptr @enter()
  %site.at = call ptr @site(ptr %checker, i64 %number)
  %bits = bitcast double %value to i64
  call void @keep_first(ptr %site.at, i64 %program, i64 %bits)
  %site = load %Site, ptr %site.at
  %flips = extractvalue %Site %site, 6
  call void @leave(ptr %checker)
  ret i64 %flips
}

; ---- Bounds

; A row that cannot be judged whole is halved, down to single elements.
define internal void @row(%Access %access, i64 %count, i64 %address, i64 %stride, i64 %values, i64 %step) {
  %site.at = call ptr @site_of(%Access %access)
  %site = load %Site, ptr %site.at
  %size = extractvalue %Site %site, 1
  %span.at = call ptr @span_of(%Access %access, i64 %address)
  %span = load %Span, ptr %span.at
  %span.low = extractvalue %Span %span, 0
  %span.end = extractvalue %Span %span, 1
  %gaps = extractvalue %Span %span, 4
  %stores = extractvalue %Span %span, 6
  %ticket = extractvalue %Access %access, 3

  %steps = sub i64 %count, 1
  %product = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %steps, i64 %stride)
  %reach = extractvalue { i64, i1 } %product, 0
  %overflows = extractvalue { i64, i1 } %product, 1
  %last = call i64 @llvm.sadd.sat.i64(i64 %address, i64 %reach)
  %low = call i64 @llvm.smin.i64(i64 %address, i64 %last)
  %high = call i64 @llvm.smax.i64(i64 %address, i64 %last)
  %end = call i64 @llvm.sadd.sat.i64(i64 %high, i64 %size)
  %below = icmp slt i64 %low, %span.low
  %above = icmp sgt i64 %end, %span.end
  %beyond = or i1 %below, %above
  %leaves = or i1 %beyond, %overflows

  %single = icmp eq i64 %count, 1
  %dense = icmp eq ptr %gaps, null
  %no_stamps = icmp eq ptr %stores, null
  %no_ticket = icmp eq i32 %ticket, 0
  %untracked = or i1 %no_stamps, %no_ticket
  br i1 %leaves, label %faulty, label %inside
inside:
  %settled = and i1 %dense, %untracked
  br i1 %settled, label %done, label %shape
shape:
  %adjacent = icmp eq i64 %stride, %size
  %no_values = icmp eq i64 %values, 0
  %in_step = icmp eq i64 %step, %size
  %values_adjacent = or i1 %no_values, %in_step
  %both_adjacent = and i1 %adjacent, %values_adjacent
  %packed = or i1 %single, %both_adjacent
  %bytes = sub i64 %end, %low
  br i1 %packed, label %solid, label %halve
solid:
  br i1 %dense, label %sound, label %search
search:
  %gaps.here = getelementptr i8, ptr %gaps, i64 %address
  %gap = call ptr @memchr(ptr %gaps.here, i32 1, i64 %bytes)
  %no_gap = icmp eq ptr %gap, null
  br i1 %no_gap, label %sound, label %faulty
sound:
  br i1 %untracked, label %done, label %track
track:
  call void @cells(%Access %access, ptr %span.at, i64 %address, i64 %bytes, i64 %values)
  br label %done
faulty:
  br i1 %single, label %report, label %halve
report:
  call void @stray(%Access %access, ptr %span.at, i64 %address)
  br label %done
halve:
  %half = lshr i64 %count, 1
  %rest = sub i64 %count, %half
  %distance = mul i64 %half, %stride
  %address.rest = add i64 %address, %distance
  %skipped = mul i64 %half, %step
  %values.rest = add i64 %values, %skipped
  call void @row(%Access %access, i64 %half, i64 %address, i64 %stride, i64 %values, i64 %step)
  call void @row(%Access %access, i64 %rest, i64 %address.rest, i64 %stride, i64 %values.rest, i64 %step)
  br label %done
done:
  ret void
}

; The site's own span, or else that of the region which is near the address, or else the empty one.
define internal ptr @span_of(%Access %access, i64 %address) {
entry:
  %site.at = call ptr @site_of(%Access %access)
  %site = load %Site, ptr %site.at
  %own = extractvalue %Site %site, 2
  %checker.at = extractvalue %Access %access, 0
  %checker = load %Checker, ptr %checker.at
  %regions = extractvalue %Checker %checker, 1
  %count = extractvalue %Checker %checker, 2
  %unknown = icmp eq ptr %own, null
  br i1 %unknown, label %look, label %known
known:
  ret ptr %own
look:
  %i = phi i64 [ 0, %entry ], [ %i.next, %look ]
  %i.next = add i64 %i, 1
  %span = getelementptr %Span, ptr %regions, i64 %i
  %near = call i1 @is_readable(ptr %span, i64 %address, i64 1)
  %none = icmp eq i64 %i, %count
  %over = or i1 %near, %none
  br i1 %over, label %found, label %look
found:
  ret ptr %span
}

define internal i1 @is_readable(ptr %span.at, i64 %address, i64 %size) {
  %span = load %Span, ptr %span.at
  %low = extractvalue %Span %span, 2
  %end = extractvalue %Span %span, 3
  %high = sub i64 %end, %size
  %not_below = icmp sge i64 %address, %low
  %not_above = icmp sle i64 %address, %high
  %readable = and i1 %not_below, %not_above
  ret i1 %readable
}

; The launch goes on past a stray read that cannot fault, and stops before any other stray access.
define internal void @stray(%Access %access, ptr %span.at, i64 %address) {
  %checker.at = extractvalue %Access %access, 0
  %checker = load %Checker, ptr %checker.at
  %site.at = call ptr @site_of(%Access %access)
  %site = load %Site, ptr %site.at
  %own = extractvalue %Site %site, 2
  %open = extractvalue %Checker %checker, 7
  %unknown = icmp eq ptr %own, null
  %is_open = icmp ne i64 %open, 0
  %excused = and i1 %unknown, %is_open
  br i1 %excused, label %done, label %note
note:
  %program = extractvalue %Access %access, 2
  call void @keep_first(ptr %site.at, i64 %program, i64 %address)
  %kind = extractvalue %Site %site, 0
  %size = extractvalue %Site %site, 1
  %loads = icmp eq i64 %kind, 0
  %polls = icmp eq i64 %kind, 3
  %reads = or i1 %loads, %polls
  %readable = call i1 @is_readable(ptr %span.at, i64 %address, i64 %size)
  %safe = and i1 %reads, %readable
  br i1 %safe, label %done, label %stop
stop:
  %stop.at = getelementptr %Checker, ptr %checker.at, i64 0, i32 10
  store atomic i64 2, ptr %stop.at monotonic, align 8
  br label %done
done:
  ret void
}

define internal void @keep_first(ptr %site, i64 %program, i64 %what) {
  %program.at = getelementptr %Site, ptr %site, i64 0, i32 7
  %so_far = load i64, ptr %program.at
  %first = icmp slt i64 %so_far, 0
  br i1 %first, label %keep, label %done
keep:
  %what.at = getelementptr %Site, ptr %site, i64 0, i32 8
  store i64 %program, ptr %program.at
  store i64 %what, ptr %what.at
  br label %done
done:
  ret void
}

; ---- Races

; Cells that all have the same stamps are treated as one. Any other run of them is halved.
define internal void @cells(%Access %access, ptr %span.at, i64 %address, i64 %bytes, i64 %values) {
entry:
  %span = load %Span, ptr %span.at
  %shift = extractvalue %Span %span, 5
  %stores = extractvalue %Span %span, 6
  %loads = extractvalue %Span %span, 7
  %atomics = extractvalue %Span %span, 8
  %cell = lshr i64 %address, %shift
  %count = lshr i64 %bytes, %shift
  %single = icmp ule i64 %count, 1
  br i1 %single, label %alike, label %compare
compare:
  %even_stores = call i1 @is_even(ptr %stores, i64 %cell, i64 %count)
  %even_loads = call i1 @is_even(ptr %loads, i64 %cell, i64 %count)
  %even_atomics = call i1 @is_even(ptr %atomics, i64 %cell, i64 %count)
  %even_plain = and i1 %even_stores, %even_loads
  %even = and i1 %even_plain, %even_atomics
  br i1 %even, label %alike, label %halve
halve:
  %half_count = lshr i64 %count, 1
  %half = shl i64 %half_count, %shift
  %rest = sub i64 %bytes, %half
  %address.rest = add i64 %address, %half
  %values.rest = add i64 %values, %half
  call void @cells(%Access %access, ptr %span.at, i64 %address, i64 %half, i64 %values)
  call void @cells(%Access %access, ptr %span.at, i64 %address.rest, i64 %rest, i64 %values.rest)
  ret void

alike:
  %stored = call i32 @stamp(ptr %stores, i64 %cell)
  %loaded = call i32 @stamp(ptr %loads, i64 %cell)
  %updated = call i32 @stamp(ptr %atomics, i64 %cell)
  %by_store = call i1 @is_anothers(%Access %access, i32 %stored)
  %by_load = call i1 @is_anothers(%Access %access, i32 %loaded)
  %by_update = call i1 @is_anothers(%Access %access, i32 %updated)
  %ticket = extractvalue %Access %access, 3
  %site.at = call ptr @site_of(%Access %access)
  %site = load %Site, ptr %site.at
  %kind = extractvalue %Site %site, 0
  switch i64 %kind, label %poll [ i64 0, label %load  i64 1, label %store  i64 2, label %update ]
poll:
  call void @conflict(%Access %access, i1 %by_store, i32 %stored, i64 %address)
  ret void
load:
  call void @conflict(%Access %access, i1 %by_store, i32 %stored, i64 %address)
  call void @conflict(%Access %access, i1 %by_update, i32 %updated, i64 %address)
  %reader = select i1 %by_load, i32 %loaded, i32 %ticket   ; Another program's stamp says more than our own.
  call void @restamp(ptr %loads, i64 %cell, i64 %count, i32 %loaded, i32 %reader)
  ret void
update:
  call void @conflict(%Access %access, i1 %by_store, i32 %stored, i64 %address)
  call void @conflict(%Access %access, i1 %by_load, i32 %loaded, i64 %address)
  %updater = select i1 %by_update, i32 %updated, i32 %ticket
  call void @restamp(ptr %atomics, i64 %cell, i64 %count, i32 %updated, i32 %updater)
  ret void

store:
  call void @conflict(%Access %access, i1 %by_update, i32 %updated, i64 %address)
  %checker.at = extractvalue %Access %access, 0
  %checker = load %Checker, ptr %checker.at
  %strict = extractvalue %Checker %checker, 6
  %is_strict = icmp ne i64 %strict, 0
  br i1 %is_strict, label %strictly, label %weigh
strictly:
  call void @conflict(%Access %access, i1 %by_store, i32 %stored, i64 %address)
  call void @restamp(ptr %stores, i64 %cell, i64 %count, i32 %stored, i32 %ticket)
  ret void
weigh:
  %memory = inttoptr i64 %address to ptr
  %source = inttoptr i64 %values to ptr
  %difference = call i32 @memcmp(ptr %memory, ptr %source, i64 %bytes)
  %equal = icmp eq i32 %difference, 0
  br i1 %equal, label %keep, label %change
keep:                                      ; It needs the value to stay, as a load does, and so does a store before it.
  %never_stored = icmp eq i32 %stored, 0
  %writer = select i1 %never_stored, i32 0, i32 %ticket
  %relying = select i1 %by_store, i32 %stored, i32 %ticket
  %witness = select i1 %by_load, i32 %loaded, i32 %relying
  call void @restamp(ptr %stores, i64 %cell, i64 %count, i32 %stored, i32 %writer)
  call void @restamp(ptr %loads, i64 %cell, i64 %count, i32 %loaded, i32 %witness)
  %repeats = icmp eq i32 %stored, %ticket
  br i1 %repeats, label %repeat, label %kept
repeat:
  %program = extractvalue %Access %access, 2
  %program.at = getelementptr %Site, ptr %site.at, i64 0, i32 10
  %address.at = getelementptr %Site, ptr %site.at, i64 0, i32 11
  store i64 %program, ptr %program.at
  store i64 %address, ptr %address.at
  br label %kept
kept:
  ret void
change:                                    ; Our own ticket on a cell is another lane of this very store.
  %lane_stored = icmp eq i32 %stored, %ticket
  %lane_kept = icmp eq i32 %loaded, %ticket
  %against_store = or i1 %by_store, %lane_stored
  %against_load = or i1 %by_load, %lane_kept
  %against_any = or i1 %against_store, %against_load
  br i1 %against_any, label %scan, label %stamp
scan:
  %i = phi i64 [ 0, %change ], [ %i.next, %scan ]
  %i.next = add i64 %i, 1
  %old.at = getelementptr i8, ptr %memory, i64 %i
  %new.at = getelementptr i8, ptr %source, i64 %i
  %old = load i8, ptr %old.at
  %new = load i8, ptr %new.at
  %same = icmp eq i8 %old, %new
  %more = icmp ult i64 %i.next, %bytes
  %again = and i1 %same, %more
  br i1 %again, label %scan, label %differs
differs:
  %where = add i64 %address, %i
  call void @conflict(%Access %access, i1 %against_store, i32 %stored, i64 %where)
  call void @conflict(%Access %access, i1 %against_load, i32 %loaded, i64 %where)
  br label %stamp
stamp:
  call void @restamp(ptr %stores, i64 %cell, i64 %count, i32 %stored, i32 %ticket)
  call void @restamp(ptr %loads, i64 %cell, i64 %count, i32 %loaded, i32 0)
  call void @restamp(ptr %atomics, i64 %cell, i64 %count, i32 %updated, i32 0)
  call ptr @memmove(ptr %memory, ptr %source, i64 %bytes)   ; Ahead of the store, for its later lanes to see.
  ret void
}

define internal i1 @is_even(ptr %plane, i64 %cell, i64 %count) {
  %absent = icmp eq ptr %plane, null
  br i1 %absent, label %yes, label %compare
yes:
  ret i1 true
compare:
  %first = getelementptr i32, ptr %plane, i64 %cell
  %second = getelementptr i32, ptr %first, i64 1
  %pairs = sub i64 %count, 1
  %bytes = mul i64 %pairs, 4
  %difference = call i32 @memcmp(ptr %first, ptr %second, i64 %bytes)
  %even = icmp eq i32 %difference, 0
  ret i1 %even
}

define internal i32 @stamp(ptr %plane, i64 %cell) {
  %absent = icmp eq ptr %plane, null
  br i1 %absent, label %none, label %read
none:
  ret i32 0
read:
  %at = getelementptr i32, ptr %plane, i64 %cell
  %stamp = load i32, ptr %at
  ret i32 %stamp
}

define internal void @restamp(ptr %plane, i64 %cell, i64 %count, i32 %old, i32 %new) {
  %absent = icmp eq ptr %plane, null
  %unchanged = icmp eq i32 %old, %new
  %needless = or i1 %absent, %unchanged
  br i1 %needless, label %done, label %write
write:
  %at = getelementptr i32, ptr %plane, i64 %cell
  %single = icmp eq i64 %count, 1
  br i1 %single, label %one, label %many
one:
  store i32 %new, ptr %at
  br label %done
many:
  call ptr @wmemset(ptr %at, i32 %new, i64 %count)
  br label %done
done:
  ret void
}

define internal i1 @is_anothers(%Access %access, i32 %stamp) {
  %unstamped = icmp eq i32 %stamp, 0
  br i1 %unstamped, label %no, label %ask
no:
  ret i1 false
ask:
  %checker = extractvalue %Access %access, 0
  %program = extractvalue %Access %access, 2
  %number = zext i32 %stamp to i64
  %event.at = call ptr @event(ptr %checker, i64 %number)
  %event = load %Event, ptr %event.at
  %owner = extractvalue %Event %event, 2
  %anothers = icmp ne i64 %owner, %program
  ret i1 %anothers
}

define internal void @conflict(%Access %access, i1 %holds, i32 %earlier, i64 %address) {
  br i1 %holds, label %consider, label %done
consider:
  %site.at = call ptr @site_of(%Access %access)
  %settled.at = getelementptr %Site, ptr %site.at, i64 0, i32 4
  %last.at = getelementptr %Site, ptr %site.at, i64 0, i32 5
  %settled = load i64, ptr %settled.at
  %last = load i64, ptr %last.at
  %ticket = extractvalue %Access %access, 3
  %tickets.0 = insertelement <2 x i32> poison, i32 %ticket, i64 0
  %tickets = insertelement <2 x i32> %tickets.0, i32 %earlier, i64 1
  %pair = bitcast <2 x i32> %tickets to i64
  %unsettled = icmp eq i64 %settled, 0
  %new = icmp ne i64 %pair, %last
  %wanted = and i1 %unsettled, %new
  br i1 %wanted, label %log, label %done
log:
  %checker.at = extractvalue %Access %access, 0
  %number = extractvalue %Access %access, 1
  %program = extractvalue %Access %access, 2
  call i64 @append(ptr %checker.at, i64 %number, i32 %earlier, i64 %program, i64 %address)
  %checker = load %Checker, ptr %checker.at
  %may_order = extractvalue %Checker %checker, 8
  %is_race = icmp eq i64 %may_order, 0
  %now_settled = zext i1 %is_race to i64
  store i64 %now_settled, ptr %settled.at
  store i64 %pair, ptr %last.at
  br label %done
done:
  ret void
}

; ---- The checker

; Returns the event's number, or 0 if there is no more room.
define internal i64 @append(ptr %checker, i64 %site, i32 %earlier, i64 %program, i64 %address) {
  %room.at = getelementptr %Checker, ptr %checker, i64 0, i32 4
  %count.at = getelementptr %Checker, ptr %checker, i64 0, i32 5
  %room = load i64, ptr %room.at
  %count = load i64, ptr %count.at
  %full = icmp eq i64 %count, %room
  br i1 %full, label %refuse, label %write
refuse:
  ret i64 0
write:
  %narrow = trunc i64 %site to i32
  %event.0 = insertvalue %Event poison, i32 %narrow, 0
  %event.1 = insertvalue %Event %event.0, i32 %earlier, 1
  %event.2 = insertvalue %Event %event.1, i64 %program, 2
  %event = insertvalue %Event %event.2, i64 %address, 3
  %event.at = call ptr @event(ptr %checker, i64 %count)
  store %Event %event, ptr %event.at
  %count.next = add i64 %count, 1
  store i64 %count.next, ptr %count.at
  ret i64 %count
}

define internal ptr @event(ptr %checker, i64 %number) {
  %events.at = getelementptr %Checker, ptr %checker, i64 0, i32 3
  %events = load ptr, ptr %events.at
  %event = getelementptr %Event, ptr %events, i64 %number
  ret ptr %event
}

define internal ptr @site(ptr %checker, i64 %number) {
  %sites = load ptr, ptr %checker
  %site = getelementptr %Site, ptr %sites, i64 %number
  ret ptr %site
}

define internal ptr @site_of(%Access %access) {
  %checker = extractvalue %Access %access, 0
  %number = extractvalue %Access %access, 1
  %site = call ptr @site(ptr %checker, i64 %number)
  ret ptr %site
}

define internal ptr @enter() {
  %checker = call ptr @triton_cpu_checker()
  %threaded.at = getelementptr %Checker, ptr %checker, i64 0, i32 9
  %threaded = load i64, ptr %threaded.at
  %alone = icmp eq i64 %threaded, 0
  br i1 %alone, label %done, label %lock
lock:
  %lock.at = getelementptr %Checker, ptr %checker, i64 0, i32 11
  %was = atomicrmw xchg ptr %lock.at, i64 1 acquire
  %ours = icmp eq i64 %was, 0
  br i1 %ours, label %done, label %wait
wait:
  call i32 @sched_yield()
  br label %lock
done:
  ret ptr %checker
}

define internal void @leave(ptr %checker) {
  %lock.at = getelementptr %Checker, ptr %checker, i64 0, i32 11
  store atomic i64 0, ptr %lock.at release, align 8
  %stop.at = getelementptr %Checker, ptr %checker, i64 0, i32 10
  %stop = load atomic i64, ptr %stop.at monotonic, align 8
  %carry_on = icmp eq i64 %stop, 0
  br i1 %carry_on, label %done, label %quit
quit:
  call void @triton_cpu_fail(ptr @no_message)
  unreachable
done:
  ret void
}
