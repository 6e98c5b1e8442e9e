"""Explorations of the shared kernels, and the small passes that several tests insert."""

from explorer import explore
from tests.kernels import CASES


def explored(name="add", target="cpu", **sizes):
    case = CASES[name](**sizes)
    return explore(case.kernel, target, {"out": case.expected})[case.grid](*case.args, **case.constants)


def subtract_instead(text):
    """Miscompiles an addition of floats, in any stage of the CPU's pipeline."""
    for add, subtract in (("arith.addf", "arith.subf"), ("linalg.add", "linalg.sub"), ("fadd", "fsub")):
        text = text.replace(add, subtract)
    return text.replace("vadd", "vsub")


def line_of(kernel, fragment):
    """The line of its file on which a kernel has this text."""
    return kernel.starting_line_number + next(i for i, line in enumerate(kernel.raw_src) if fragment in line)
