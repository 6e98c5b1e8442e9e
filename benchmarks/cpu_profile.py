"""profile() on the CPU against a stopwatch: a kernel has five parts, and each is also timed alone."""

import inspect

import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice

import explorer


@triton.jit
def five_parts(links, x, out, chases, divisions, powers, gammas, products):
    at, whole = tl.load(links), tl.load(links).to(tl.int64) + (1 << 60)
    offsets = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tile = tl.load(x + offsets)
    total, one, divisor = tile, tl.load(x), at + 7
    for _ in range(chases):
        at = tl.load(links + at)
    for _ in range(divisions):
        whole = whole // divisor + (1 << 60)
    for _ in range(powers):
        tile = tl.exp(-tile)
    for _ in range(gammas):
        one = libdevice.tgamma(one + 0.5)
    for _ in range(products):
        total = tl.dot(tile, tile, total)
    tl.store(out + offsets, total + one + whole + at)


TURNS = {"chases": 300_000, "divisions": 100_000, "powers": 5_000, "gammas": 20_000, "products": 3_000}


def main():
    order = np.random.default_rng(0).permutation(1 << 12).astype(np.int32)
    links = np.empty_like(order)
    links[order] = np.roll(order, 1)
    arrays = (links, np.full(1024, 0.5, np.float32), np.zeros(1024, np.float32))
    launch = explorer.explore(five_parts, expect={})[(1,)]

    def fastest(**turns):
        return launch(*arrays, **dict.fromkeys(TURNS, 0) | turns).bench(0.5).rows[0].low

    alone = {part: fastest(**{part: turns}) for part, turns in TURNS.items()}
    profile = launch(*arrays, **TURNS).profile(2)
    source, first = inspect.getsourcelines(five_parts.fn)
    print(f"{'':10} stopwatch  profile")
    for part, seconds in alone.items():
        loop = next(number for number, line in enumerate(source, first) if f"range({part})" in line)
        share = profile.lines.get(loop, 0) + profile.lines.get(loop + 1, 0)
        print(f"{part:10} {seconds / sum(alone.values()):9.1%} {share:8.1%}")


if __name__ == "__main__":
    main()
