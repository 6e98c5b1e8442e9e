"""Targets are found among the backends that Triton discovers, third-party ones included."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from explorer.targets import gpu

ROOT = Path(__file__).parents[3]

COMPILER = """
from dataclasses import dataclass
from triton._C.libtriton import ir, passes
from triton.backends.compiler import BaseBackend

@dataclass(frozen=True)
class Options:
    num_warps: int = 1
    shout: bool = False
    debug: bool = False
    sanitize_overflow: bool = False
    supported_fp8_dtypes: tuple = ()

def make_ttir(module, metadata):
    manager = ir.pass_manager(module.context)
    passes.common.add_inliner(manager)
    manager.run(module, "tiny")
    metadata["name"] = module.get_entry_func_name()
    return module

def make_names(module, metadata):
    names = []
    module.walk(lambda operation: names.append(operation.get_name()))
    return "\\n".join(names)

class Tiny(BaseBackend):
    binary_ext = "bin"
    supports_target = staticmethod(lambda target: target.backend == "tiny")
    def hash(self): return "tiny"
    def parse_options(self, given): return Options(**{k: v for k, v in given.items() if hasattr(Options, k)})
    def load_dialects(self, context): pass
    def get_module_map(self): return {}
    def get_codegen_implementation(self, options): return {}
    def add_stages(self, stages, options, language):
        case = str.upper if options.shout else str.lower
        stages["ttir"] = make_ttir
        stages["names"] = make_names
        stages["count"] = lambda names, metadata: case(f"{metadata['name']}: {names.count('tt.load')} loads")
        stages["bin"] = lambda text, metadata: text.encode()
"""

DRIVER = """
from triton.backends.driver import DriverBase

class Tiny(DriverBase):
    is_active = classmethod(lambda cls: False)
    get_current_target = get_active_torch_device = get_benchmarker = map_python_to_cpp_type = None
"""

SCRIPT = """
from explorer import explore
from tests.kernels import add_case

case = add_case()
ex = explore(case.kernel, target="tiny")[case.grid](*case.args, **case.constants)
print(list(ex.stages), ex.stages["count"], ex.with_options(shout=True).stages["count"], sep="\\n")
print(ex.edited("make-names", "tt.load").stages["count"])
print(ex.run().message)
print("buffer_load" in ex.with_target("hip:gfx942").stages["amdgcn"])
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python where a tiny backend is installed, and torch is not."""
    site = tmp_path_factory.mktemp("site")
    files = {
        "torch.py": "raise ImportError('torch is not installed')",
        "tiny/__init__.py": "",
        "tiny/compiler.py": COMPILER,
        "tiny/driver.py": DRIVER,
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/entry_points.txt": "[triton.backends]\ntiny = tiny\n",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    path = os.pathsep.join([str(site), str(ROOT), os.environ.get("PYTHONPATH", "")])

    def run(*arguments, **settings):
        environment = os.environ | {"PYTHONPATH": path} | settings
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


@pytest.mark.versions
def test_a_third_party_backend_shows_its_stages(python):
    stages, plain, with_option, edited, refusal, hip_works = python("-c", SCRIPT)
    assert stages == "['ttir', 'names', 'count']"
    assert (plain, with_option, edited) == ("add: 2 loads", "ADD: 2 LOADS", "add: 1 loads")
    assert "not run" in refusal
    assert hip_works == "True"


def test_the_backends_command_lists_backends_drivers_and_abilities(python):
    rows = [line.split() for line in python("-m", "explorer", "backends")]
    assert ["tiny", "tiny", "inactive"] in rows
    assert ["tiny", "3", "whole", "stages", "ttir", "names", "count", "no"] in rows
    assert sum(row[-1:] == ["active"] for row in rows) == 1
    assert next(row for row in rows if row[:1] == ["hip:gfx942"])[-2:] == ["amdgcn", "no"]
    assert next(row for row in rows if row[:1] == ["cpu"] and "passes" in row)[-1] == "yes"


def test_in_tree_discovery_leaves_out_entry_points(python):
    output = "\n".join(python("-m", "explorer", "backends", TRITON_BACKENDS_IN_TREE="1"))
    assert "TRITON_BACKENDS_IN_TREE=1" in output
    assert "triton.backends.nvidia" in output
    assert "tiny" not in output


@pytest.mark.versions
@pytest.mark.parametrize("name", ["cuda:86", "cuda:89", "cuda:120", "hip:gfx90a", "hip:gfx1201"])
def test_any_architecture_that_triton_takes_is_a_target(name):
    assert gpu.find(name).name == name


@pytest.mark.parametrize(
    ("name", "nearest"), [("cuda:91", "cuda:90"), ("cuda:sm90", "cuda:90"), ("hip:942", "gfx942")]
)
def test_a_wrong_architecture_names_the_nearest(name, nearest):
    with pytest.raises(ValueError, match=nearest):
        gpu.find(name)
