import contextlib

import pytest

import explorer


@pytest.fixture(params=["reference", "fast"])
def preset(request):
    return request.param


@pytest.fixture(autouse=True)
def on_the_cpu(request):
    """Plain launches here are meant for the CPU, even on a machine with a GPU."""
    with contextlib.nullcontext() if request.node.get_closest_marker("gpu") else explorer.use_cpu():
        yield
