"""What every test needs."""

import os
import tempfile

import pytest


def pytest_configure(config):
    """Gives the run empty caches for Triton and Inductor, which its workers and their processes share.

    Triton's key leaves out a kernel's path, so another checkout's entry would come back with that path in it.
    """
    if "PYTEST_XDIST_WORKER" in os.environ:
        return
    cache, patch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True), pytest.MonkeyPatch()
    for variable in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
        patch.setenv(variable, os.path.join(cache.name, variable.lower()))
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(patch.undo)
