"""Which Triton a worker loads. Another one travels among the knobs, so it is in every key that they are."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from explorer.pipeline import Knobs
from explorer.triton_adapter.installs import Install
from explorer.triton_adapter.knobs import present_knobs

_KNOB = "(triton)"  # No variable of the environment has this name.

_chosen: ContextVar[Install | None] = ContextVar("triton", default=None)


@contextmanager
def using(install: Install | None) -> Iterator[None]:
    """In this block, work that brings no program or step of its own is done by that Triton."""
    token = _chosen.set(install)
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen() -> Install | None:
    return _chosen.get()


def chosen_knobs() -> Knobs:
    """The knobs that are set now, with the chosen Triton."""
    if (install := chosen()) is None:
        return present_knobs()
    return ((_KNOB, json.dumps([install.folder, install.version, install.built])), *present_knobs())


def named_in(knobs: Knobs | None) -> Install | None:
    named = dict(knobs or ()).get(_KNOB)
    return Install(*json.loads(named)) if named else None


def variables_in(knobs: Knobs | None) -> Knobs:
    """Those that are Triton's own."""
    return tuple((name, value) for name, value in knobs or () if name != _KNOB)
