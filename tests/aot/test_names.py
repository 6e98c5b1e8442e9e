"""Different code has different C symbols, and any Python name can be a C parameter."""

import subprocess

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import aot, explore
from explorer.aot import c_text
from tests.explorations import explored


def replacing(operation):
    return lambda text: text.replace("arith.addf", operation)


def test_different_edits_and_passes_are_different_algorithms():
    ex, changes = explored(), [replacing("arith.subf"), replacing("arith.mulf")]
    variants = [ex.edited("cse#1", change(ex.after("cse#1"))) for change in changes]
    variants += [ex.with_pass(change, after="cse#1") for change in changes]
    variants += [ex.with_pass(f"canonicalize{{top-down={way}}}", after="cse#2") for way in ("true", "false")]
    builds = list(map(aot.build, variants))
    assert len({build.variant.function for build in builds}) == len(builds)
    assert len(aot.link([*builds, aot.build(variants[0])]).kernels[0].algorithms) == len(builds)


def test_one_pass_keeps_variants_with_other_hints_in_one_algorithm():
    builds = [
        aot.build(explored(n=n).with_pass(replacing("arith.subf"), after="cse#1")) for n in (1000, 1024)
    ]
    assert [len(each.variants) for each in aot.link(builds).kernels[0].algorithms] == [2]


def test_one_symbol_for_different_code_is_refused():
    builds = [aot.build(explored(target=target)) for target in ("cuda:80", "cuda:90")]
    with pytest.raises(aot.LinkerError, match="other code"):
        aot.link(builds)


@triton.jit
def awkward(awkward, EOF, stdin, size_t, new, N):
    tl.store(awkward, EOF + stdin + size_t + new + N)


def test_parameters_named_like_macros_types_and_the_kernel_compile(tmp_path):
    build = aot.build(explore(awkward)[(1,)](np.zeros(1, np.int32), 2, 3, 4, 5, 6))
    build.write(tmp_path)
    aot.link([build], tmp_path / "library")
    (tmp_path / "caller.c").write_text('#include <stdio.h>\n#include "library.h"\n')
    subprocess.run(["cc", "-fsyntax-only", *tmp_path.glob("*.c")], check=True)
    assert build.variant.parameters[-1].name == "N"


def test_no_macro_of_the_c_library_is_left_as_a_parameters_name():
    headers = ("pthread", "sched", "stdint", "stdio", "stdlib", "errno", "stdbool", "limits")
    source = "".join(f"#include <{header}.h>\n" for header in headers)
    defined = subprocess.check_output(["cc", "-D_GNU_SOURCE", "-dM", "-E", "-"], input=source, text=True)
    macros = [name for line in defined.splitlines() if (name := line.split()[1]).isidentifier()]
    names = c_text.parameter_names(macros)
    assert "EOF" in macros and not set(names) & set(macros)
    assert c_text.parameter_names(names) == names
