"""A cached launch of a tiny kernel under `explorer.use`, against the same launch without it."""

import functools

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import explorer
from benchmarks.timing import best_times, cpu_name

LAUNCHES = 200


def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def plain():
    return triton.jit(add), {"BLOCK": 64}


def autotuned():
    return triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], ["n"])(triton.jit(add)), {}


def add_block(x, y, out, n, BLOCK: tl.constexpr):
    start = [tl.program_id(0) * BLOCK]
    out.store(start, x.load(start) + y.load(start))


def described():
    """The blocks of its descriptors are set by each config, as in Triton's tutorials."""

    def set_blocks(arguments):
        for name in ("x", "y", "out"):
            arguments[name].block_shape = [arguments["BLOCK"]]

    configs = [triton.Config({"BLOCK": size}, pre_hook=set_blocks) for size in (64, 128)]
    return triton.autotune(configs, ["n"])(triton.jit(add_block)), {}


def launch(kernel, constants, x, out, count=LAUNCHES):
    for _ in range(count):
        launched = kernel[lambda meta: (triton.cdiv(250, meta["BLOCK"]),)](x, x, out, 250, **constants)
    return launched


CASES = {
    "a pass switched off": (plain, lambda ex: ex.without("cse")),
    "an autotuner's config": (autotuned, lambda ex: ex.with_options(BLOCK=128)),
    "the same, with tensor descriptors": (described, lambda ex: ex.with_options(BLOCK=128)),
    "another constexpr than the launch's": (plain, lambda ex: ex.with_options(BLOCK=128)),
}


def main():
    print(f"A cached launch on {cpu_name()}")
    for name, (make, change) in CASES.items():
        (kernel, constants), x, out = make(), torch.ones(250), torch.zeros(250)
        sums = out
        if make is described:
            x, out = (TensorDescriptor.from_tensor(each, [64]) for each in (x, out))
        variant = change(launch(explorer.explore(kernel), constants, x, out, 1))
        run, best = functools.partial(launch, kernel, constants, x, out), {"stock": [], "used": []}
        for _ in range(2):
            best["stock"] += best_times({"": run}).values()
            with explorer.use(variant):
                best["used"] += best_times({"": run}).values()
        stock, used = map(min, best.values())
        assert (sums == 2).all()
        print(f"  {name:36} {1e6 * used / LAUNCHES:6.2f} µs  {used / stock:.2f}× the stock launch")


if __name__ == "__main__":
    with explorer.use_cpu():
        main()
