"""Triton imports this name, and gets the module that `module_for` chooses."""

import sys

from triton_ir_explorer_backend import module_for

sys.modules[__name__] = module_for("driver")
