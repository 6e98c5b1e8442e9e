"""Builds C from what `explorer compile` and `explorer link` wrote."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import triton

from explorer.cli import main

KERNELS = Path(__file__).parents[1] / "kernels.py"
CUDA_HEADERS = Path(triton.__file__).parent / "backends/nvidia/include"

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def explorer(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def cc(folder, *flags):
    """Every source in the folder, with no warning allowed."""
    sources = sorted(path.name for path in folder.iterdir() if path.suffix in (".c", ".s"))
    command = ["cc", "-Wall", "-Wextra", "-Werror", f"-I{CUDA_HEADERS}", *sources, *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def spies(folder):
    """Write C that prints each variant's name when it is called. Returns the flags that put it in the way."""
    text, flags = "#include <stdio.h>\n", []
    for header in folder.glob("*.*.h"):
        result, name, parameters = re.search(r"(\w+) (\w+)\((.*stream.*)\);", header.read_text()).groups()
        arguments = ", ".join(re.findall(r"(\w+)(?:,|$)", parameters))
        text += f"""#include "{header.name}"
            {result} __real_{name}({parameters});
            {result} __wrap_{name}({parameters}) {{ puts("{name}"); return __real_{name}({arguments}); }}\n"""
        flags.append(f"-Wl,--wrap={name}")
    (folder / "spies.c").write_text(text)
    return flags
