"""Splits a sweep between `make test` and `make test-thorough`."""

import pytest


def sweep(quick, thorough):
    """Parameters for `parametrize`: a tuple gives several."""
    cases = (case if isinstance(case, tuple) else (case,) for case in thorough)
    return [*quick, *(pytest.param(*case, marks=pytest.mark.thorough) for case in cases)]
