"""Scalar arguments as a CUDA kernel receives them."""

import subprocess
import sys


def test_a_bf16_scalar_needs_no_earlier_import():
    code = "from explorer.targets.gpu.parameters import scalar; print(scalar('bf16', 1.5).hex())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "c03f"
