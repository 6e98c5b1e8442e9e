"""Beside an old CUDA driver the CPU works, and a GPU run works or names the driver that it needs."""

import os
import subprocess
from pathlib import Path

import pytest

from explorer import targets
from explorer.running import launching, worker
from explorer.targets.gpu import driver
from explorer.triton_adapter.ptxas import cuda_release
from tests.explorations import explored

pytestmark = pytest.mark.versions


@pytest.fixture
def beside(tmp_path, monkeypatch):
    """Gives a pool whose workers find a stand-in for that version of the driver, and which launches use."""
    pool = worker.WorkerPool()

    def install(version):
        source, library = Path(__file__).with_name("old_driver.c"), tmp_path / "libcuda.so.1"
        flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"-DVERSION={version}"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)
        return pool

    with launching.launching_in(pool):
        yield install
    pool.close()


def launched(ex):
    specialisation = ex.variant.specialisation
    return launching.launch(specialisation.target, ex.program, ex.compile(), specialisation.inputs, 30, 0.01)


def test_with_cuda_11_the_cpu_works_and_a_gpu_run_names_the_driver(beside):
    cpu, gpu = explored(), explored(target="cuda:90")
    assert cpu.error is gpu.error is None
    pool = beside(11080)
    assert pool.call(targets.names).result()[:2] == ["cpu", "cuda:90"]
    assert pool.call(driver.present).result().name == "Stand-in"
    assert launched(cpu).error is None
    error = launched(gpu).error
    assert f"driver for CUDA {cuda_release(90)} (version 5" in error and "CUDA 11.8" in error


def test_with_cuda_12_4_timing_works_and_a_cubin_that_is_too_new_names_the_driver(beside):
    ex = explored(target="cuda:90")
    assert ex.error is None
    pool = beside(12040)
    result = launched(ex)
    assert (result.error, set(result.samples)) == (None, {0.002})
    pool.call(os.putenv, "REFUSE_CUBINS", "1")
    error = launched(ex).error
    assert "CUDA_ERROR_INVALID_IMAGE" in error
    assert ("needs an NVIDIA driver for CUDA 13" in error) == (cuda_release(90) == 13)
