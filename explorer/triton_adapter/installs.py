"""Finds another installed Triton, by its folder or its version. Nothing is imported or installed."""

from __future__ import annotations

import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from explorer.triton_adapter.backends import TRITON_FOLDER, TRITON_VERSION

HOME_VARIABLE = "EXPLORER_TRITONS"
OLDEST, NEWEST = (3, 6), (3, 9)
# __version__ = '3.6.0'
_DECLARED_VERSION = re.compile(r"""^__version__ = ['"](\d+\.\d+[^'"]*)""", re.MULTILINE)
# 3.6, 3.6.0 or 3.7.0+git1a2b3c4
_VERSION = re.compile(r"\d{1,4}\.\d{1,4}(\.\d+[\w.+-]*)?")
# Where the package is, under `pip install --target`, a checkout of Triton and a virtual environment.
_LAYOUTS = ("triton", "python/triton", "lib/python*/site-packages/triton", ".")


@dataclass(frozen=True)
class Install:
    """A Triton other than the one that this process has imported."""

    folder: str  # It holds the package `triton`.
    version: str
    built: int  # When its compiler last changed, so that nothing from before a rebuild is reused.
    given: str = field(default="", compare=False)  # What the user called it.


def home() -> Path:
    """The one place where versions are looked for, each in a folder of its own."""
    return Path(os.environ.get(HOME_VARIABLE) or "~/.local/share/triton-ir-explorer/tritons").expanduser()


def known() -> list[Install]:
    """Those in that place, the oldest first."""
    found = filter(None, map(_install_in, sorted(home().glob("*"))))
    return sorted(found, key=lambda install: release_of(install.version))


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def find(wanted: str | os.PathLike[str]) -> Install | None:
    """None is the Triton that this process has. Raises ValueError, with the pip command for a missing one."""
    if not isinstance(wanted, str | os.PathLike) or not (given := os.fspath(wanted).strip()):
        raise ValueError(
            f'Name a Triton by its folder, or by a version in quotes like "3.6", not {wanted!r}.'
        )
    is_version = isinstance(wanted, str) and _VERSION.fullmatch(given)
    install = _by_version(given) if is_version else _by_folder(given)
    if install is None or Path(install.folder, "triton").resolve() == Path(TRITON_FOLDER).resolve():
        return None
    _check_release(install.version)
    return Install(install.folder, install.version, install.built, given)


def pip_command(version: str) -> str:
    requirement = f"triton=={version}.*" if version.count(".") == 1 else f"triton=={version}"
    words = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", str(home() / version)]
    return shlex.join([*words, requirement])


def _by_version(version: str) -> Install | None:
    def fits(whole: str) -> bool:
        return whole == version or whole.startswith((f"{version}.", f"{version}+"))

    if fits(TRITON_VERSION):
        return None
    _check_release(version)
    if fitting := [install for install in known() if fits(install.version)]:
        return fitting[-1]
    raise ValueError(f"Triton {version} is not in {home()}. Install it there with:\n{pip_command(version)}")


def _by_folder(given: str) -> Install:
    folder = Path(given).expanduser()
    if not os.path.isdir(folder):
        raise ValueError(f'{given} is neither a folder nor a version such as "3.6".')
    if install := _install_in(folder):
        return install
    raise ValueError(
        f"{given} holds no built Triton: there is no triton/_C/libtriton.so in it. "
        "Name the folder of `pip install --target`, a virtual environment, or a checkout that has been built."
    )


def _install_in(folder: Path) -> Install | None:
    for layout in _LAYOUTS:
        for library in folder.glob(f"{layout}/_C/libtriton*.so"):
            package = library.parents[1].resolve()
            try:
                declared = _DECLARED_VERSION.search((package / "__init__.py").read_text(encoding="utf-8"))
                parts = (library, *package.glob("backends/*/compiler.py"))
                built = max(part.stat().st_mtime_ns for part in parts)
            except (OSError, ValueError):
                continue
            if declared and package.name == "triton":
                return Install(str(package.parent), declared[1], built)
    return None


def _check_release(version: str) -> None:
    if release_of(version) < OLDEST:
        raise ValueError(f"The explorer needs Triton {OLDEST[0]}.{OLDEST[1]} or later, and not {version}.")


def notes_on(install: Install | None) -> list[str]:
    if not install or release_of(install.version)[:2] <= NEWEST:
        return []
    return [f"Triton {install.version} is newer than any that the explorer was tested with."]
