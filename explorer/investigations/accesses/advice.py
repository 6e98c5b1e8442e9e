"""Which of a kernel's arguments, constants and loaded values hold an access back, and what to do about it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.investigations.accesses.access import Access
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, Value
from explorer.triton_adapter.axis_facts import Operands, Promise

# An argument's "i32" or "!tt.ptr<f16>", or "tt.load %5 : !tt.ptr<i32>"
_PROMISABLE = re.compile(r"^(?:i32|i64|!tt\.ptr)|^tt\.load.* : !tt\.ptr<i(?:32|64)>")
# arith.divsi, arith.shrui, arith.andi or arith.remsi
_GROUPING = re.compile(r"arith\.(?:div|shr|and|rem)")
_RESCALING = ("arith.div", "arith.sh")
_LAST_BLOCK = "mask only the last block, in a branch of its own"
_HINT = "tl.multiple_of works on a computed value, and changes nothing on an argument."
_ALONG_MEMORY = "Lay the array out so that neighbours are adjacent, or work on a tile that runs along memory."


@dataclass
class Suspects:
    promises: dict[Value, Promise] = field(default_factory=dict)  # Of arguments, and of loaded integers.
    sizes: list[int] = field(default_factory=list)  # Constants that are strides or bounds.
    step: int = 0  # The constant by which neighbours lie apart, if no axis is contiguous.
    stride: int = 0  # That constant or an argument's value, if no two neighbours share an address.
    is_shifted: bool = False  # By a constant, as in a stencil, which nothing can cure.


def suspects_of(
    access: Access, operation: Operation, operands: Operands, arguments: Mapping[str, int]
) -> Suspects:
    named = {value.name: value for value in operation.operands}
    used = [named[each.name] for each in (operands.pointer, operands.addresses, operands.mask) if each]
    suspects, run = Suspects(), max(1, 128 // access.element_bits)

    def blame(value: Value) -> Iterable[Value]:
        """Notes what the value itself is to blame for, and gives the values to look at next."""
        definer = value.operation
        if _is_argument(value) or _is_loaded(value):
            if _PROMISABLE.search(value.declaration or f"{definer.name}{definer.text}") and not _is_even(
                value, run
            ):
                suspects.promises.setdefault(value, "divisible")
        elif definer.name == "arith.muli":
            if any(_is_even(factor, run) for factor in value.sources):
                return ()
            fixed = [factor for factor in value.sources if _is_fixed(factor)]
            if (size := _constant(fixed[0]) if len(fixed) == 1 else None) and abs(size) > run:
                suspects.sizes.append(size)
                return ()
            return [factor for factor in fixed if _constant(factor) is None] or value.sources
        elif definer.name in ("arith.cmpi", "arith.remsi", "arith.remui"):
            if definer.name == "arith.cmpi" and not _varies_along(definer, access):
                return ()
            suspects.sizes += (
                size for size in map(_constant, value.sources) if size and size % run and size > run
            )
            return value.sources
        elif not _is_even(value, run):
            if definer.name in ("tt.addptr", "arith.addi", "arith.subi"):
                suspects.is_shifted |= any(0 < abs(_constant(each) or 0) < run for each in value.sources)
            return value.sources
        return ()

    reached(used, blame)
    addresses = used[: 2 if operands.addresses is not operands.pointer else 1]
    strides = _strides(addresses)
    if access.contiguity == 1 and strides:
        least = min(reversed(strides), key=lambda each: abs(each.constant or arguments.get(each.name[1:], 0)))
        if least.constant:
            suspects.step = least.constant
        else:
            suspects.promises[least] = "one"
        if not any(
            _GROUPING.match(each.operation.name) and each.operation.blocks for each in _origins(addresses)
        ):
            suspects.stride = abs(least.constant or arguments.get(least.name[1:], 0))
    return suspects


def advise(access: Access, suspects: Suspects, allowed: int, arguments: Mapping[str, int]) -> Access:
    """`allowed` is the vector that Triton's analysis gave, with the suspects' promises made."""
    access = replace(access, stride=suspects.stride)
    if allowed > access.vector:
        sizes, sentences = {}, []
        for value, promise in suspects.promises.items():
            name = value.name[1:]
            if _is_loaded(value):
                sentences.append(_on_loaded(access))
            elif promise == "one":
                sentences.append(_on_stride(name, arguments.get(name)))
            elif (value.declaration or "").startswith("!tt.ptr"):
                sentences.append(f"Give `{name}` an array that starts on 16 bytes: a slice may not.")
            else:
                sizes[name] = arguments.get(name)
        on_sizes, factor = _on_sizes(sizes, access)
        advice = " ".join(dict.fromkeys([*sentences, *on_sizes]))
        possible = min(access.possible, allowed, factor)
        return replace(access, advice=advice, possible=possible, arguments=tuple(sizes))
    if suspects.step == 2:
        return replace(access, advice="It takes every second element. Move pairs, with tl.split or tl.join.")
    if suspects.step > 2:
        return replace(access, advice=f"Its elements lie {suspects.step:,} apart. {_ALONG_MEMORY}")
    strides = [value.name[1:] for value, promise in suspects.promises.items() if promise == "one"]
    if strides and suspects.stride > 1:  # A stride of 1 would leave it as narrow, but coalesced.
        return replace(access, advice=_on_stride(strides[0], suspects.stride), possible=access.vector)
    if suspects.sizes and not suspects.is_shifted:
        constants = _listed([str(size) for size in dict.fromkeys(suspects.sizes)])
        return replace(access, advice=f"Pad the constant size {constants} to a multiple of 16.")
    return _without_cure(access)


def _on_loaded(access: Access) -> str:
    if access.limit == "mask":
        return f"Its bound comes from memory, so {_LAST_BLOCK}."
    return (
        "It depends on a value from memory. If that is always a multiple of 16, say so where it is loaded: "
        "`start = tl.multiple_of(tl.load(...), 16)`."
    )


def _without_cure(access: Access) -> Access:
    """What may help, with no promise that it does."""
    advice = {
        "contiguity": "A stride that is not the constant 1, a % or a gather hides that. If they are "
        "adjacent, tl.max_contiguous on the offsets can promise it.",
        "alignment": f"If they are better aligned, promise it on the pointers or their offsets: {_HINT}",
        "mask": "It is wider where every bound is known to be a multiple of 16.",
    }
    return replace(access, advice=advice[access.limit], possible=access.vector)


def _on_stride(name: str, value: int | None) -> str:
    if value == 1:
        return f"`{name}` is 1, but Triton is not told so: take it out of do_not_specialize."
    return f"The stride `{name}` is {'not known to be 1' if value is None else f'{value:,}'}. {_ALONG_MEMORY}"


def _on_sizes(sizes: Mapping[str, int | None], access: Access) -> tuple[list[str], int]:
    """Sentences, and what all the sizes are known to be multiples of once those are followed."""
    factors = {name: 1 if value is None else math.gcd(value, 16) for name, value in sizes.items()}
    untold = [name for name in sizes if factors[name] == 16]
    least = max(2 * access.vector, 64 // access.element_bits)
    rounded = [name for name in sizes if least <= factors[name] < 16]
    padded = [name for name in sizes if name not in (*untold, *rounded)]
    factor, sentences = min((factors[name] for name in rounded), default=16), []

    def multiples(names: list[str], now: str = "") -> str:
        named = [f"`{name}`" + ("" if sizes[name] is None else f" ({now}{sizes[name]:,})") for name in names]
        return f"{_listed(named)} {'are multiples' if names[1:] else 'is a multiple'}"

    if untold:
        sentences.append(f"{multiples(untold)} of 16, which do_not_specialize hides from Triton.")
    if rounded:
        code = "; ".join(f"{name} = {name} // {factor} * {factor}" for name in rounded)
        sentences.append(
            f"{multiples(rounded)} of {factor}, but Triton notes only multiples of 16. If that always holds, "
            f"begin the kernel with `{code}`. tl.multiple_of changes nothing on an argument."
        )
    if padded:
        tail = f", or {_LAST_BLOCK}" if access.limit == "mask" else ""
        sentences.append(f"Pad the arrays so that {multiples(padded, 'now ')} of 16{tail}.")
    return sentences, factor


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _is_argument(value: Value) -> bool:
    return value.operation.name == "tt.func"


def _is_loaded(value: Value) -> bool:
    return "load" in value.operation.name or "atomic" in value.operation.name


def _constant(value: Value) -> int | None:
    return value.repeated.constant


def _is_even(value: Value, run: int) -> bool:
    """Whether it is plainly a multiple of `run`: a constant, a product with one, or promised to be."""
    value = value.repeated
    if (constant := _constant(value)) is not None:
        return constant % run == 0
    if "tt.divisibility" in (value.operation.text if value.declaration is None else value.declaration):
        return True
    return value.operation.name == "arith.muli" and any(_is_even(factor, run) for factor in value.sources)


def _origins(values: Iterable[Value]) -> list[Value]:
    """All that they are computed from, short of the addresses of loaded values."""
    return reached(values, lambda value: () if _is_loaded(value) else value.sources)


def _is_fixed(value: Value) -> bool:
    """Whether it is made of arguments and constants alone."""
    return not any(
        _is_loaded(each)
        or each.operation.is_loop
        or each.operation.name in ("tt.make_range", "tt.get_program_id")
        for each in _origins([value])
    )


def _varies_along(comparison: Operation, access: Access) -> bool:
    """A bound on the rows of a tile does not narrow an access that runs along them."""
    if not comparison.blocks:
        return False
    shape = comparison.blocks[0].shape
    if len(shape) == len(access.shape):
        return shape[access.axis] > 1 or access.contiguity == 1
    # #ttg.slice<{dim = 1, parent = #blocked}> is a tile's layout without that axis.
    return comparison.number("dim") != access.axis or access.contiguity == 1


def _strides(addresses: Sequence[Value]) -> list[Value]:
    """The arguments and constants that multiply a tl.arange. Empty if a block is added without one."""

    def unscaled(value: Value) -> Iterable[Value]:
        stops = _is_loaded(value) or value.operation.name.startswith(("arith.mul", *_RESCALING))
        return () if stops else value.sources

    terms = reached(addresses, unscaled)
    if any(
        term.operation.name == "tt.make_range"
        or (term.operation.blocks and (_is_loaded(term) or term.operation.name.startswith(_RESCALING)))
        for term in terms
    ):
        return []
    return [
        factor.repeated
        for product in terms
        if product.operation.name == "arith.muli"
        for factor, other in (product.sources, product.sources[::-1])
        if (_is_argument(factor.repeated) or _constant(factor))
        and any(each.operation.name == "tt.make_range" for each in _origins([other]))
    ]
