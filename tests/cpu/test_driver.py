"""The plug-in as a guest in other people's programs: what importing it costs, and when it is active."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import triton
from triton.backends import Backend, backends

import explorer
from explorer.cpu.compiler import CpuBackend
from explorer.cpu.driver import CpuDriver, use_cpu
from tests.kernels import add, add_case
from tests.sweeps import sweep

ROOT = Path(explorer.__file__).parent.parent


def python(code, folder=ROOT, **environment):
    command = [sys.executable, "-c", "import sys\n" + code]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.versions
def test_importing_triton_loads_two_small_modules_and_no_native_dependency():
    loaded = python("""sys.modules.update(llvmlite=None, torch_mlir=None, ml_dtypes=None)
import triton
print(*sorted(name for name in sys.modules if name.startswith("explorer.cpu.")))""")
    assert loaded == ["explorer.cpu.compiler", "explorer.cpu.driver"]


@pytest.mark.versions
def test_use_cpu_works_when_triton_skips_entry_points_and_our_module_is_imported_first():
    code = """from explorer.cpu.driver import use_cpu
from tests.kernels import add, add_case
case = add_case()
with use_cpu():
    add[case.grid](*case.args, **case.constants)
print((case.out == case.expected).all())"""
    assert python(code, TRITON_BACKENDS_IN_TREE="1") == ["True"]


@pytest.mark.versions
def test_the_cpu_stands_back_for_any_other_driver_until_it_is_asked_for(monkeypatch):
    class Other:
        is_active = staticmethod(lambda: True)

    monkeypatch.setitem(backends, "other", Backend(CpuBackend, Other))
    monkeypatch.setattr(triton.runtime.driver, "_active", Other())
    assert not CpuDriver.is_active()
    with use_cpu():
        assert isinstance(triton.runtime.driver.active, CpuDriver)
    assert isinstance(triton.runtime.driver.active, Other)


@pytest.mark.thorough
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


def triton_attributes():
    """Every attribute of Triton's modules, and of their classes."""
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == "triton"]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    owners = [*modules, *(each for each in classes if each.__module__.startswith("triton"))]
    return {(owner, name): value for owner in owners for name, value in vars(owner).items()}


@pytest.mark.parametrize("block", ["explorer.capture(target='cuda:90')", "explorer.use_cpu()"])
@pytest.mark.versions
def test_a_block_restores_all_that_it_patches(block):
    code = f"""import explorer, triton
from tests.cpu.test_driver import triton_attributes
from tests.kernels import add, add_case
case, before = add_case(), triton_attributes()
with {block}:
    add[case.grid](*case.args, **case.constants)
    during = triton_attributes()
after = triton_attributes()
print(sum(during[key] is not before[key] for key in before) > 0)
print([key[1] for key in before if after[key] is not before[key]], triton.runtime.driver._active)"""
    assert python(code) == ["True", "[]", "None"]


def test_a_kernel_loaded_by_the_cpu_is_not_handed_to_a_later_driver(monkeypatch):
    @triton.jit
    def clear(x):
        triton.language.store(x, 0)

    with use_cpu():
        compiled = clear[(1,)](np.ones(1, np.int32))
    unloaded = []
    gpu = SimpleNamespace(utils=SimpleNamespace(unload_module=unloaded.append))
    monkeypatch.setattr(triton.runtime.driver, "_active", gpu)
    compiled.__del__()
    assert unloaded == []


LAUNCH = """from kernels import add, add_case
case = add_case()
def launch():
    add[case.grid](*case.args, **case.constants)
    print((case.out == case.expected).all())
"""
installed = pytest.mark.skipif("cpu" not in backends, reason="needs the package installed")


@installed
def test_a_users_own_explorer_module_is_not_imported_and_a_launch_says_to_rename_it(tmp_path):
    shutil.copy(ROOT / "tests/kernels.py", tmp_path)
    (tmp_path / "explorer.py").write_text("raise SystemExit('imported')")
    code = LAUNCH + "try: launch()\nexcept RuntimeError as error: print(error)"
    assert f"{tmp_path}/explorer.py. Rename" in " ".join(python(code, tmp_path))


RIVAL = """from triton.backends.compiler import BaseBackend
from triton.backends.driver import DriverBase
class Theirs(BaseBackend):
    supports_target = staticmethod(lambda target: target.backend == "cpu")
class TheirDriver(DriverBase):
    is_active = staticmethod(lambda: False)
Theirs.__abstractmethods__ = TheirDriver.__abstractmethods__ = frozenset()
"""


@installed
@pytest.mark.parametrize("entry_point", sweep(["cpu"], ["triton_shared"]))
@pytest.mark.parametrize("place", ["insert(0, '{}')", "append('{}')"], ids=["found first", "found last"])
def test_another_cpu_backend_keeps_its_name_and_ours_still_runs(tmp_path, entry_point, place):
    shutil.copy(ROOT / "tests/kernels.py", tmp_path)
    files = {
        "rival/compiler.py": RIVAL,
        "rival/driver.py": RIVAL,
        "rival-1.dist-info/METADATA": "Name: rival\nVersion: 1",
        "rival-1.dist-info/entry_points.txt": f"[triton.backends]\n{entry_point} = rival",
    }
    for name, text in files.items():
        (tmp_path / "site" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "site" / name).write_text(text)
    code = f"""sys.path.{place.format(tmp_path / "site")}
{LAUNCH}
import triton, explorer, explorer.cli
print(triton.backends.backends["{entry_point}"].compiler.__name__)
print(type(triton.compiler.make_backend(triton.backends.compiler.GPUTarget("cpu", 0, 0))).__name__)
with explorer.use_cpu():
    launch()
explorer.cli.main(["backends"])"""
    printed = python(code, tmp_path)
    assert printed[:3] == ["Theirs", "Theirs", "True"]
    assert f"also claimed by {entry_point}," in " ".join(printed)


@installed
@pytest.mark.thorough
def test_tritons_own_switch_hides_us_from_torch_and_exploring_still_works():
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("a GPU makes has_triton() true anyway")
    code = """from torch.utils._triton import has_triton
from tests.explorations import explored
print(has_triton(), explored().run().ok)"""
    assert python(code, TRITON_BACKENDS_IN_TREE="1") == ["False", "True"]
