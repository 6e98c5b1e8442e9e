"""The plug-in as a guest in other people's programs: what importing it costs, and when it is active."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import triton
from triton.backends import Backend, backends

import explorer
from explorer.cpu.compiler import CpuBackend
from explorer.cpu.driver import CpuDriver, use_cpu
from tests.kernels import add, add_case

pytestmark = pytest.mark.versions

ROOT = Path(explorer.__file__).parent.parent


def python(code, folder=ROOT, **environment):
    command = [sys.executable, "-c", "import sys\n" + code]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_triton_loads_two_small_modules_and_no_native_dependency():
    loaded = python("""sys.modules.update(llvmlite=None, torch_mlir=None, ml_dtypes=None)
import triton
print(*sorted(name for name in sys.modules if name.startswith("explorer.cpu.")))""")
    assert loaded == ["explorer.cpu.compiler", "explorer.cpu.driver"]


def test_use_cpu_works_when_triton_skips_entry_points_and_our_module_is_imported_first():
    code = """from explorer.cpu.driver import use_cpu
from tests.kernels import add, add_case
case = add_case()
with use_cpu():
    add[case.grid](*case.args, **case.constants)
print((case.out == case.expected).all())"""
    assert python(code, TRITON_BACKENDS_IN_TREE="1") == ["True"]


def test_the_cpu_stands_back_for_any_other_driver_until_it_is_asked_for(monkeypatch):
    class Other:
        is_active = staticmethod(lambda: True)

    monkeypatch.setitem(backends, "other", Backend(CpuBackend, Other))
    monkeypatch.setattr(triton.runtime.driver, "_active", Other())
    assert not CpuDriver.is_active()
    with use_cpu():
        assert isinstance(triton.runtime.driver.active, CpuDriver)
    assert isinstance(triton.runtime.driver.active, Other)


def test_the_disk_cache_is_keyed_on_options_our_code_and_the_cpu(tmp_path):
    shutil.copytree(ROOT / "explorer", tmp_path / "explorer")
    shutil.copy(ROOT / "tests/kernels.py", tmp_path)
    code = """import triton
from explorer.cpu.driver import use_cpu
from kernels import add, add_case
triton.knobs.compilation.listener = lambda cache_hit, **_: print(cache_hit)
def launch(**options):
    case = add_case()
    add[case.grid](*case.args, **case.constants, **options)
    assert (case.out == case.expected).all()
with use_cpu():
    launch(preset="reference")
"""
    change_things = """
    assert "torch_mlir" not in sys.modules
    from explorer.cpu import codegen, stages
    from dataclasses import replace
    launch(preset="reference", enable_fp_fusion=False)
    before = stages.fingerprint()
    host = codegen.machine("native")
    codegen.machine = lambda arch: replace(host, features="+other")
    print(stages.fingerprint.__wrapped__() == before)
    codegen.machine = lambda arch: host
    print(stages.fingerprint.__wrapped__() == before)
    open("explorer/cpu/lowering/dot.py", "a").write("# changed")
    print(stages.fingerprint.__wrapped__() == before)
"""
    cache = {"TRITON_CACHE_DIR": str(tmp_path / "cache")}
    assert python(code, tmp_path, **cache) == ["False"]
    assert python(code + change_things, tmp_path, **cache) == ["True", "False", "False", "True", "False"]


@pytest.mark.gpu
def test_a_gpu_stays_the_default_and_the_cpu_is_there_on_request():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    if "cpu" not in backends:
        pytest.skip("needs the package installed, or its entry point registered by hand")
    assert not CpuDriver.is_active()
    case = add_case()

    def on_the_gpu():
        x, y, out = (torch.from_numpy(array).cuda() for array in case.args[:3])
        compiled = add[case.grid](x, y, out.zero_(), 1000, **case.constants)
        np.testing.assert_array_equal(out.cpu(), case.expected)
        return compiled

    first = on_the_gpu()
    assert first.metadata.target.backend == "cuda"
    with use_cpu():
        assert triton.runtime.driver.active.get_current_target().backend == "cpu"
        if find_spec("torch_mlir"):
            add[case.grid](*case.args, **case.constants)
            np.testing.assert_array_equal(case.out, case.expected)
    assert on_the_gpu() is first
