"""IR with no Python lines, as a dump or TRITON_DISABLE_LINE_INFO gives, still compiles and runs."""

import numpy as np
import triton
import triton.language as tl

from explorer import explore


@triton.jit(noinline=True)
def mark(out):
    tl.store(out + 1, 7)


@triton.jit
def calls(out, n):
    tl.assume(n > 0)
    tl.atomic_cas(out, 0, n)
    mark(out)


def test_calls_need_no_line(monkeypatch):
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    ex = explore(calls, expect={"out": [5, 7]})[(1,)](np.zeros(2, np.int32), 5)
    result = ex.run()
    assert result.ok and not result.warnings, result
    assert not any(ex.lines("asm"))
