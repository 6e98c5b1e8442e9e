"""Reads the `.mlir` files beside this one, and matches expected lines in the manner of LLVM's FileCheck.

A file is named after its pass, and holds cases. A case is a small module, with comments that say what the
pass makes of it:

    // CASE: a title      Starts a case.
    // ARCH: avx512       The machine to compile for. The default is avx2.
    // CHECK: text        A later line of the output contains the text.
    // CHECK-NEXT: text   The very next line does. Lines that only define a constant do not count.
    // CHECK-NOT: text    No line does, between the matches before and after.
    // COUNT-3: text      Exactly 3 lines of the whole output do.
    // UNCHANGED: why     The pass must leave the module as it is, for this reason.

In the text, `...` is anything, and `%c8` is the constant 8. A function's argument keeps its name. Any other
`%name` stands for the value that it first matches.
"""

import re
from dataclasses import dataclass
from pathlib import Path

# // CHECK-NOT: memref.copy
DIRECTIVE = re.compile(r"^ *// *([A-Z][A-Z\d-]+):(.*)$", re.MULTILINE)
# CHECK, CHECK-NEXT, CHECK-NOT, COUNT-3
CHECK_KIND = re.compile(r"CHECK(-NEXT|-NOT)?|COUNT-\d+")
# func.func @add(%x: f32, %y: f32) -> f32 {
SIGNATURE = re.compile(r"\.func [^@{]*@\w+\((%[^)]*)\)")
# %x, %c-1_i32, %3#1
VALUE = re.compile(r"%[\w-]+(?:#\d+)?")
# %c8, %c-1
CONSTANT = re.compile(r"%c-?\d+")


@dataclass(frozen=True)
class Case:
    pass_name: str
    title: str
    text: str
    arch: str
    checks: list[tuple[str, str]]  # Each one's kind and text. Empty if the module must not change.

    def __str__(self):
        return f"{self.pass_name}: {self.title}"


def parse_case(pass_name, source):
    title, _, text = source.partition("\n")
    directives = [(kind, rest.strip()) for kind, rest in DIRECTIVE.findall(text)]
    checks = [(kind, rest) for kind, rest in directives if CHECK_KIND.fullmatch(kind)]
    others = {kind: rest for kind, rest in directives if not CHECK_KIND.fullmatch(kind)}
    module = DIRECTIVE.sub("", text)  # A pass that echoed the expected lines would satisfy them.
    case = Case(pass_name, title.strip(), module, others.get("ARCH", "avx2"), checks)
    if unknown := others.keys() - {"ARCH", "UNCHANGED"}:
        raise ValueError(f"{case}: {min(unknown)} is not a directive.")
    if bool(checks) == ("UNCHANGED" in others):
        raise ValueError(f"{case}: give either expected lines or UNCHANGED.")
    return case


def read_cases():
    return [
        parse_case(path.stem, source)
        for path in sorted(Path(__file__).parent.glob("*.mlir"))
        for source in path.read_text(encoding="utf-8").split("// CASE:")[1:]
    ]


def find(text, lines, values):
    """Yields the number of each line that contains `text`, and the values that its names stand for there."""
    pattern, new = "", set()
    for part in re.split(rf"({VALUE.pattern}|\.\.\.)", text):
        if part == "...":
            pattern += ".*?"
        elif not VALUE.fullmatch(part):
            pattern += re.escape(part)
        elif CONSTANT.fullmatch(part):
            pattern += rf"{part}(?:_\w+)?(?!\w)"
        elif (name := part[1:]) in values:
            pattern += rf"{values[name]}(?![\w#])"
        else:
            pattern += rf"(?P={name})(?![\w#])" if name in new else rf"(?P<{name}>{VALUE.pattern})(?![\w#])"
            new.add(name)
    for number, line in enumerate(lines):
        if match := re.search(pattern, line):
            yield number, match.groupdict()


def first_mismatch(case, output):
    """The first expected line that `output` does not satisfy, or None."""
    signature = SIGNATURE.search(case.text)
    arguments = VALUE.findall(signature[1]) if signature else []
    values = {name[1:]: f"%arg{position}" for position, name in enumerate(arguments)}
    lines = output.splitlines()
    rest, forbidden = lines, []

    def first_forbidden(skipped):
        return next((f"CHECK-NOT: {text}" for text in forbidden if any(find(text, skipped, values))), None)

    for kind, text in case.checks:
        if kind == "CHECK-NOT":
            forbidden.append(text)
        elif kind.startswith("COUNT-"):
            count = len(list(find(text, lines, values)))
            if count != int(kind.removeprefix("COUNT-")):
                return f"{kind}: {text} (found {count})"
        else:
            number, found = next(find(text, rest, values), (None, None))
            if number is None:
                return f"{kind}: {text}"
            if kind == "CHECK-NEXT" and not all("arith.constant" in line for line in rest[:number]):
                return f"{kind}: {text} (found further on)"
            if mismatch := first_forbidden(rest[:number]):
                return mismatch
            rest, forbidden, values = rest[number + 1 :], [], values | found
    return first_forbidden(rest)
