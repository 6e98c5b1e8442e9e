"""What changed between two texts. Renumbering and locations are not changes; a changed operand is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, zip_longest
from typing import NamedTuple

from explorer.ir.listing import listing_of
from explorer.ir.names import NamedRow, names_in

CONTEXT = 3
Span = tuple[int, int]

_ALIKE = 0.55  # The share of words that two rows must have in common to be one row, changed.
# tensor<64x32xf16> has the words tensor, <, 64, x32xf16 and >
_WORD = re.compile(r"\d+(?=x)|[\w.]+|\S")
# The arith.addf of a row whose names are blanked
_OPERATION = re.compile(r"[A-Za-z][\w.]*")


class Pair(NamedTuple):
    """A row of each text, side by side. A row that one side lacks is None."""

    before: int | None
    after: int | None
    same: bool


class Diff:
    """`str()` is a unified diff, and is empty if nothing changed. `added` and `removed` count lines."""

    def __init__(self, before: str, after: str, before_name: str = "before", after_name: str = "after"):
        self.before, self.after = listing_of(before), listing_of(after)
        self.before_name, self.after_name = before_name, after_name

    @cached_property
    def _alignment(self) -> _Alignment:
        return _Alignment(names_in(self.before), names_in(self.after))

    @cached_property
    def pairs(self) -> list[Pair]:
        if self.before is self.after:
            return [Pair(row, row, True) for row in range(len(self.before))]
        return self._alignment.pairs

    @property
    def added(self) -> int:
        return sum(not pair.same and pair.after is not None for pair in self.pairs)

    @property
    def removed(self) -> int:
        return sum(not pair.same and pair.before is not None for pair in self.pairs)

    def hunks(self) -> list[Span]:
        """The spans of `pairs` that hold changes, with a little context."""
        hunks: list[Span] = []
        for index, pair in enumerate(self.pairs):
            if not pair.same:
                start, stop = max(index - CONTEXT, 0), min(index + CONTEXT + 1, len(self.pairs))
                if hunks and start <= hunks[-1][1] + 1:
                    start = hunks.pop()[0]
                hunks.append((start, stop))
        return hunks

    def unified(self, start: int, stop: int) -> Iterator[tuple[str, Pair]]:
        """Some pairs in the order of a unified diff, each with its sign."""
        additions: list[tuple[str, Pair]] = []
        for pair in self.pairs[start:stop]:
            if pair.same:
                yield from additions
                additions = []
                yield " ", pair
                continue
            if pair.before is not None:
                yield "-", pair
            if pair.after is not None:
                additions.append(("+", pair))
        yield from additions

    def changed_words(self, pair: Pair) -> tuple[list[Span], list[Span]]:
        """Where two rows that stand side by side differ."""
        if pair.same or pair.before is None or pair.after is None:
            return [], []
        alignment = self._alignment
        old = _words(self.before.rows[pair.before], alignment.old[pair.before], alignment.forward)
        new = _words(self.after.rows[pair.after], alignment.new[pair.after], None)
        common = _common(list(old.values()), list(new.values()))
        if len(common) < _ALIKE * max(len(old), len(new)):  # Unrelated rows: marks would only be noise.
            return [], []
        return _phrases(old, {left for left, _ in common}), _phrases(new, {right for _, right in common})

    def __bool__(self) -> bool:
        return any(not pair.same for pair in self.pairs)

    def __repr__(self) -> str:
        return f"<Diff {self.before_name} → {self.after_name}: +{self.added} −{self.removed}>"

    def __str__(self) -> str:
        lines = [f"--- {self.before_name}", f"+++ {self.after_name}"] if self else []
        for start, stop in self.hunks():
            old = [pair.before for pair in self.pairs[start:stop] if pair.before is not None]
            new = [pair.after for pair in self.pairs[start:stop] if pair.after is not None]
            lines.append(
                f"@@ -{old[0] + 1 if old else 0},{len(old)} +{new[0] + 1 if new else 0},{len(new)} @@"
            )
            for sign, pair in self.unified(start, stop):
                listing, row = (self.before, pair.before) if sign == "-" else (self.after, pair.after)
                lines.append(sign + listing.rows[row or 0])
        return "".join(line + "\n" for line in lines)


class _Alignment:
    """Lines up two texts' rows, then works out which old value each new value is."""

    def __init__(self, old: list[NamedRow], new: list[NamedRow]) -> None:
        self.old, self.new = old, new
        self.forward: dict[int, int] = {}
        self._taken: set[int] = set()
        old_keys, new_keys = _keys(old), _keys(new)
        # One early change alters what feeds nearly every row, and the few rows left are poor anchors.
        first = 2 * len(_common(old_keys[0], new_keys[0])) < len(_common(old_keys[2], new_keys[2]))
        aligned = list(_align(old_keys[first:], new_keys[first:], range(len(old)), range(len(new))))
        both = [(left, right) for left, right in aligned if left is not None and right is not None]
        alike = [(left, right) for left, right in both if old[left].shape == new[right].shape]
        # Surest first: rows that are fed alike, wherever they moved; then rows that only look alike.
        fed_alike = [(left, right) for left, right in alike if old_keys[0][left] == new_keys[0][right]]
        signatures = [(left, right) for left, right in both if len(_results(old[left])) > 1]
        for left, right in [*fed_alike, *_unique_pairs(old_keys[0], new_keys[0]), *alike, *signatures]:
            if len(results := _results(old[left])) == len(others := _results(new[right])):
                for result, other in zip(results, others, strict=True):
                    self._correspond(result, other)
        self.pairs = [Pair(left, right, self._same(left, right)) for left, right in aligned]

    def _correspond(self, old: int, new: int) -> bool:
        """Whether two values are one. Two that have no partner yet become partners."""
        if old not in self.forward and new not in self._taken:
            self.forward[old] = new
            self._taken.add(new)
        return self.forward.get(old) == new

    def _same(self, left: int | None, right: int | None) -> bool:
        if left is None or right is None or self.old[left].shape != self.new[right].shape:
            return False
        mentions = zip(self.old[left].mentions, self.new[right].mentions, strict=False)
        return all([self._correspond(old.value, new.value) for old, new in mentions])  # noqa: C419


def _results(row: NamedRow) -> list[int]:
    return [mention.value for mention in row.mentions if mention.defines]


def _keys(rows: list[NamedRow]) -> list[Sequence[Hashable]]:
    """Ways to tell rows apart, strictest first: by all that feeds them, their operands, shape, operation."""
    ancestry: dict[int, int] = {}
    makers: dict[int, str] = {}
    deep, shallow = [], []
    for row in rows:
        operands = [mention.value for mention in row.mentions if not mention.defines]
        deep.append(hash((row.shape, *map(ancestry.get, operands))))
        shallow.append(hash((row.shape, *map(makers.get, operands))))
        for position, value in enumerate(_results(row)):
            ancestry[value], makers[value] = hash((deep[-1], position)), row.shape
    operations = [found[0] if (found := _OPERATION.search(row.shape)) else row.shape for row in rows]
    return [deep, shallow, [row.shape for row in rows], operations]


def _unique_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    old_counts, new_counts = Counter(old), Counter(new)
    places = {key: index for index, key in enumerate(new) if new_counts[key] == old_counts[key] == 1}
    return [(index, places[key]) for index, key in enumerate(old) if key in places]


def _common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The positions of a longest common subsequence."""
    from rapidfuzz.distance import Indel  # Not needed to compile or run, so not imported before.

    codes: dict[Hashable, int] = {}
    old_codes, new_codes = ([codes.setdefault(key, len(codes)) for key in keys] for keys in (old, new))
    blocks = Indel.opcodes(old_codes, new_codes).as_matching_blocks()
    return [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]


def _align(
    old_keys: list[Sequence[Hashable]], new_keys: list[Sequence[Hashable]], old: range, new: range
) -> Iterator[tuple[int | None, int | None]]:
    """Match by the first key, and fill each gap by the next."""
    if not (old and new and old_keys):
        yield from zip_longest(old, new)
        return
    left, right = old.start, new.start
    for i, j in _common(old_keys[0][old.start : old.stop], new_keys[0][new.start : new.stop]):
        yield from _align(old_keys[1:], new_keys[1:], range(left, old[i]), range(right, new[j]))
        yield old[i], new[j]
        left, right = old[i] + 1, new[j] + 1
    yield from _align(old_keys[1:], new_keys[1:], range(left, old.stop), range(right, new.stop))


def _phrases(words: Iterable[Span], kept: set[int]) -> list[Span]:
    """The runs of words that are not kept."""
    runs = (
        list(run) for is_kept, run in groupby(enumerate(words), lambda word: word[0] in kept) if not is_kept
    )
    return [(run[0][1][0], run[-1][1][1]) for run in runs]


def _words(text: str, row: NamedRow, partners: dict[int, int] | None) -> dict[Span, Hashable]:
    """A row's words. An operand stands for its value in the new text, and any result is like another."""
    words: dict[Span, Hashable] = {}
    position = 0
    for mention in row.mentions:
        words |= {word.span(): word[0] for word in _WORD.finditer(text, position, mention.start)}
        value = mention.value if partners is None else partners.get(mention.value, -mention.value)
        words[mention.start, mention.stop] = "=" if mention.defines else value
        position = mention.stop
    return words | {word.span(): word[0] for word in _WORD.finditer(text, position)}
