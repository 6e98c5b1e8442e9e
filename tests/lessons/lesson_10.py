"""Lesson 10. Find the broken pass."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"culprit is constants_to_the_right",
    r"right before constants_to_the_right",
    r"that pass: match",
    r"to differ is light",
]

BOTH = '"arith.addf", "arith.mulf"'
NEGATED = """
@rewrite("arith.addf", "arith.mulf", "arith.subf")
def mended(op):
    left, right = op.operands
    if number_in(left) is not None:
        if op.name == "arith.subf":
            return build("arith.addf", build("arith.negf", right), left)
        return build(op.name, right, left)
"""

EXERCISES = [
    [
        right(NEGATED),
        right(BOTH, '"arith.mulf"'),
        wrong(BOTH, f'{BOTH}, "arith.divf"', says="value of 6.0 / x"),
        wrong(BOTH, f'{BOTH}, "arith.subi"', says="value of 8 - i"),
        wrong(BOTH, '"arith.addf"', says="constant on the left"),
        wrong("op.name, right, left", "op.name, left, right", says="constant on the left"),
    ],
    [
        right('culprits = ["cancel_root_of_square", "multiply_by_shifting"]'),
        right("culprits = [multiply_by_shifting, cancel_root_of_square]"),
        wrong("second.without(first).bisect().step", "first", says="exactly two"),
        wrong('culprits = ["multiply_by_shifting", "constants_to_the_right"]', says="still wrong"),
        wrong(
            "culprits = [first, ",
            "second = second.without(first)\nculprits = ['double_by_adding', ",
            says="still wrong",
        ),
        wrong(".without(first).bisect().step", ".without(first).bisect()", says="Give names"),
        wrong('culprits = ["multiply_by_shifting", "inline"]', says="among the new passes"),
        wrong('culprits = "multiply_by_shifting, cancel_root_of_square"', says="a list of two"),
    ],
    [
        right("numbers = [-5]"),
        right("numbers = np.arange(-20.0, 20.0)"),
        wrong("-1, -5, -8", "-4, -8, -12", says="gets all of these right"),
        wrong("-1, -5, -8", "2**31 - 1", says="gets all of these right"),
        wrong("numbers = [2**40 + 1]", says="fit in an int32"),
        wrong("numbers = [0.5, -0.5]", says="whole numbers"),
    ],
]
