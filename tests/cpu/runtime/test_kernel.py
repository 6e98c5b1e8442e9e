"""The loader and the thread pool, on small kernels written in LLVM IR so that no compiler stands between."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import ml_dtypes
import numpy as np
import pytest

from explorer.cpu.runtime import Kernel, KernelError, get_num_threads, linking, set_num_threads

DECLARATIONS = """
declare void @triton_cpu_fail(ptr)
declare void @triton_cpu_print(ptr)
declare i32 @usleep(i32)
declare i64 @pthread_self()
@text = private constant [6 x i8] c"hello\\00"
"""
INDEX = """
%row = mul i32 %z, %gy
%line = add i32 %row, %y
%start = mul i32 %line, %gx
%index = add i32 %start, %x
%place = getelementptr i64, ptr %out, i32 %index
"""
COUNT = "atomicrmw add ptr %place, i64 1 seq_cst"
NAME_THREAD = "call i32 @usleep(i32 500)\n%me = call i64 @pthread_self()\nstore i64 %me, ptr %place"


def assembly(body, parameters=""):
    place = "i32 %gx, i32 %gy, i32 %gz, i32 %x, i32 %y, i32 %z"
    text = f"{DECLARATIONS}define void @f(ptr %out, {parameters}{place}) {{{INDEX}{body}\nret void\n}}"
    machine = linking.host()
    module = llvm.parse_assembly(text)
    module.triple = machine.triple
    return machine.emit_assembly(module)


def kernel_of(body, parameters="", **types):
    return Kernel(assembly(body, parameters), "f", {"out": "*i64", **types})


def test_every_program_of_any_grid_runs_exactly_once():
    random = np.random.default_rng(0)
    kernel = kernel_of(COUNT)
    for _ in range(300):
        grid = tuple(random.integers(1, random.choice([3, 40]), 3))
        out = np.zeros(np.prod(grid) + 1, np.int64)
        kernel.launch(grid, [out], threads=int(random.integers(1, 6)))
        assert (out[:-1] == 1).all() and out[-1] == 0


@pytest.mark.parametrize("threads", [1, 3])
def test_slow_programs_are_shared_among_the_threads_asked_for(threads):
    out = np.zeros(200, np.int64)
    kernel_of(NAME_THREAD).launch((200, 1, 1), [out], threads)
    assert len(set(out)) == threads and threading.get_ident() in out


def test_an_empty_grid_runs_nothing_and_a_negative_one_is_refused():
    kernel, out = kernel_of(COUNT), np.zeros(4, np.int64)
    kernel.launch((4, 0, 1), [out])
    assert not out.any()
    with pytest.raises(ValueError, match="from 0 to"):
        kernel.launch((-1, -1, 1), [out])


def test_a_failure_on_any_thread_is_an_error_and_the_pool_survives():
    failing = kernel_of("""call i32 @usleep(i32 100)
        %bad = icmp eq i32 %index, %which
        br i1 %bad, label %fail, label %fine
        fail: call void @triton_cpu_fail(ptr @text)
        unreachable
        fine:""", "i32 %which, ", which="i32")  # fmt: skip
    for which in range(16):
        with pytest.raises(KernelError, match="hello"):
            failing.launch((16, 1, 1), [None, which], threads=4)
    failing.launch((16, 1, 1), [None, -1], threads=4)


def test_an_interrupt_while_printing_stops_the_launch():
    def interrupt(line):
        raise KeyboardInterrupt(line)

    kernel, out = kernel_of(f"{COUNT}\ncall void @triton_cpu_print(ptr @text)"), np.zeros(9, np.int64)
    with pytest.raises(KeyboardInterrupt, match="hello"):
        kernel.launch((9, 1, 1), [out], on_print=interrupt)
    assert out.sum() == 1


def test_the_programs_of_a_cooperative_launch_can_wait_for_one_another():
    barrier = kernel_of("""atomicrmw add ptr %out, i64 1 seq_cst
        br label %wait
        wait: call i32 @usleep(i32 10)
        %arrived = load atomic i32, ptr %out seq_cst, align 4
        %all = icmp eq i32 %arrived, %gx
        br i1 %all, label %done, label %wait
        done:""")
    for _ in range(3):
        out = np.zeros(1, np.int64)
        barrier.launch((9, 1, 1), [out], cooperative=True)
        assert out[0] == 9


def test_python_threads_with_small_stacks_launch_kernels_with_large_ones():
    kernel = kernel_of(f"""%block = alloca [1000000 x i8]
        call void @llvm.memset.p0.i64(ptr %block, i8 1, i64 1000000, i1 true)
        {COUNT}""")

    def launch_many(_):
        out = np.zeros(7, np.int64)
        for _ in range(30):
            kernel.launch((7, 1, 1), [out], threads=3)
        return out.tolist()

    previous = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(launch_many, range(4))) == [[30] * 7] * 4
    finally:
        threading.stack_size(previous)


def test_a_forked_child_gets_workers_of_its_own():
    kernel, out = kernel_of(NAME_THREAD), np.zeros(200, np.int64)
    kernel.launch((200, 1, 1), [out], threads=2)
    child = os.fork()
    if child == 0:
        try:
            kernel.launch((200, 1, 1), [out], threads=3)
        finally:
            os._exit(len(set(out)))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


@pytest.mark.parametrize(
    ("type_", "llvm_type", "dtype", "value"),
    [
        ("i8", "i8", np.int8, -7),
        ("u32", "i32", np.uint32, 2**32 - 1),
        ("i64", "i64", np.int64, -(2**63)),
        ("u64", "i64", np.uint64, 2**64 - 1),
        ("u1", "i1", np.bool_, True),
        ("fp16", "half", np.float16, 0.1),
        ("bf16", "bfloat", ml_dtypes.bfloat16, 0.7),
        ("fp32", "float", np.float32, 0.1),
        ("fp64", "double", np.float64, 0.1),
    ],
)
def test_scalars_arrive_in_their_own_type(type_, llvm_type, dtype, value):
    out = np.zeros(1, dtype)
    kernel_of(f"store {llvm_type} %v, ptr %out", f"{llvm_type} %v, ", v=type_).launch((1, 1, 1), [out, value])
    assert out[0] == dtype(value)


@pytest.mark.parametrize(
    ("function", "source", "result"),
    [
        ("__truncsfhf2", "float", "half"),
        ("__truncdfhf2", "double", "half"),
        ("__truncsfbf2", "float", "bfloat"),
        ("__extendhfsf2", "half", "float"),
    ],
)
def test_half_float_conversions_round_as_numpy_does(function, source, result):
    dtypes = {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": np.float32, "double": np.float64}
    text = f"""declare {result} @{function}({source})
        define void @f(ptr %from, ptr %to, i32 %gx, i32 %gy, i32 %gz, i32 %x) {{
        %a = getelementptr {source}, ptr %from, i32 %x
        %b = getelementptr {result}, ptr %to, i32 %x
        %value = load {source}, ptr %a
        %converted = call {result} @{function}({source} %value)
        store {result} %converted, ptr %b
        ret void }}"""
    with np.errstate(all="ignore"):
        halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)
        ties = (halves[1:] + halves[:-1]) / 2
        wild = np.random.default_rng(0).integers(0, 2**32, 50000, np.uint32).view(np.float32)
        values = np.concatenate([halves, ties, ties * (1 + 2**-40), ties * (1 - 2**-40), wild, [65520]])
        values = values.astype(dtypes[source])
        out = np.zeros(len(values), dtypes[result])
        Kernel(linking.compile_ir(text), "f", {"a": "*i8", "b": "*i8"}).launch(
            (len(out), 1, 1), [values, out]
        )
        np.testing.assert_array_equal(out.astype(float), values.astype(dtypes[result]).astype(float))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".globl f\nf:\n  nonsense here\n", r"does not assemble: line 3: .*nonsense"),
        (".globl f\nf:\n  .quad missing_function\n", "uses missing_function"),
        (".globl g\ng:\n  ret\n", "no global function f"),
    ],
)
def test_bad_assembly_is_an_error(text, message):
    with pytest.raises(KernelError, match=message):
        Kernel(text, "f", {})


@pytest.mark.parametrize(
    ("size", "arguments", "message"),
    [
        (1, [[1, 2]], "Argument out cannot be passed"),
        (1, [], "takes 1 arguments"),
        (2.5, [0], "must be integers"),
    ],
)
def test_a_wrong_call_is_explained(size, arguments, message):
    with pytest.raises(TypeError, match=message):
        kernel_of(COUNT).launch((size, 1, 1), arguments)


def test_the_number_of_threads_is_set_or_read_from_the_environment_or_the_affinity(monkeypatch):
    try:
        monkeypatch.setenv("EXPLORER_NUM_THREADS", "5")
        set_num_threads(3)
        assert get_num_threads() == 3
        set_num_threads(None)
        assert get_num_threads() == 5
        with pytest.raises(ValueError, match="from 1 to"):
            set_num_threads(0)
    finally:
        monkeypatch.delenv("EXPLORER_NUM_THREADS")
        set_num_threads(None)
    assert get_num_threads() == len(os.sched_getaffinity(0))
