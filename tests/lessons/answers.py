"""The words of the files beside this one, in which `lesson_KEY.py` belongs to `notebooks/KEY-*.ipynb`.

Each has `SHOWS`, patterns for what the prose says that the cells show, and `EXERCISES`, a list of answers for
each exercise. The starter and the folded solution are tried without being listed.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    """It is run once the whole notebook has been, and the exercise's check after it."""

    code: str | tuple[str, ...]  # Or pairs of old and new text, which change the folded solution.
    says: str | None = None  # A pattern in the refusal. None for a right answer.

    def source(self, solution):
        if isinstance(self.code, str):
            return self.code
        for old, new in zip(self.code[::2], self.code[1::2], strict=True):
            assert old in solution, f"The solution has no {old!r}."
            solution = solution.replace(old, new)
        return solution


def right(*code):
    """`right(code)`, or `right(old, new, ...)` for the solution with some replacements."""
    return Answer(code if code[1:] else code[0])


def wrong(*code, says):
    return Answer(code if code[1:] else code[0], says)
