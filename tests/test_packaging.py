"""A wheel, built by way of the source archive, holds every file of the product."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLACES = {
    "explorer": "explorer",
    "triton_ir_explorer_backend": "triton_ir_explorer_backend",
    "widgets": "explorer/_bundled/widgets",
    "notebooks": "explorer/_bundled/notebooks",
}


def test_the_wheel_holds_every_module_and_data_file_and_nothing_else(tmp_path):
    wanted = set()
    for folder, place in PLACES.items():
        copy = shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
        wanted |= {f"{place}/{file.relative_to(copy)}" for file in copy.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)

    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=tmp_path, check=True)

    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
