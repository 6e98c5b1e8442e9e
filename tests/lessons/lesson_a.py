"""Notebook A. How Triton finds and drives a backend."""

from tests.lessons.answers import right, wrong

SHOWS = [r"8 block loads\n\nlaunch 100 programs: 200 block loads\n\nmake a launcher"]

KEEP = '" ".join(name for name in text.split() if name in ("tt.load", "tt.store"))'
COUNT = 'text.split().count("tt.load")'

EXERCISES = [
    [
        right(KEEP, r'"\n".join(__import__("re").findall(r"tt\.(?:load|store)\b", text))'),
        wrong(KEEP, '"tt.load tt.load tt.store"', says="The stage gives"),
        wrong('name in ("tt.load", "tt.store")', 'name.startswith("tt.")', says="The stage gives"),
        wrong("in text.split()", "in dict.fromkeys(text.split())", says="The stage gives"),
        wrong('stages["memory"]', 'stages["loads"]', says="no stage called memory"),
    ],
    [
        right(COUNT, 'Counter(text.split())["tt.load"]'),
        wrong(COUNT, "2", says="is 2, for 0 loads"),
        wrong('metadata["loads"]', "self.loads", says="is None"),
        wrong(COUNT, "len(text.split())", says="for 2 loads"),
    ],
    [
        right("beads = abacus", "beads=abacus\n\n[console_scripts]"),
        wrong("beads = abacus", "abacus = beads", says="No module named 'beads'"),
        wrong("[triton.backends]", '[project.entry-points."triton.backends"]', says="found only"),
        wrong("= abacus", "= explorer.cpu", says="not the one in abacus"),
    ],
]
