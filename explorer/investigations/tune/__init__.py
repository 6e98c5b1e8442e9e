"""Searches options, configs and pass switches together, for a variant that is right and really faster."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from explorer.investigations.base import TIME_LIMIT, Input, Question, investigation
from explorer.investigations.left_out import passes_left_out
from explorer.investigations.run import warnings_of_steps
from explorer.investigations.sweep import lists_of, read_lists
from explorer.investigations.tune import final
from explorer.investigations.tune.candidates import Candidate, building
from explorer.investigations.tune.changes import Space
from explorer.investigations.tune.judging import Judge, check_runnable
from explorer.investigations.tune.report import Try, Tuning
from explorer.investigations.tune.search import Search, ratio_of
from explorer.running import jobs
from explorer.running.references import Answer, Computed
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.running.timing import Stopwatch
from explorer.targets.gpu import roles
from explorer.variants.variant import Variant

__all__ = ["Try", "Tuning", "tune"]

_SECONDS = Input("seconds", "how long to search for; 60 by default", float, field="text")
_VALUES = Input("values", "more to try, such as BLOCK=64,128", read_lists, many=True, field="settings")
_FOR_THE_REFERENCE = 0.2  # Of the time. A slower interpreter is done without.
_UNREPEATABLE = (
    "This Triton lays out a cluster a little differently at each compile, so a later launch has these "
    "settings but not always the very code that was checked."
)


@investigation("Tune", Question.FASTER, "Find the fastest", [_SECONDS, _VALUES, TIME_LIMIT])
def tune(
    variant: Variant,
    seconds: float = 60,
    values: Mapping[str, Iterable[Any]] | None = None,
    timeout: float = TIMEOUT,
) -> Tuning:
    """Searches options, configs and pass switches for a variant that is right and faster."""
    if not math.isfinite(check_seconds("seconds", seconds)):
        raise ValueError("seconds must be finite.")
    check_seconds("timeout", timeout)
    end = time.monotonic() + seconds
    variant.origin.check_names(variant.target, list(values or ()))
    lists = lists_of(values or {})
    if variant.is_as_saved:  # Its rivals are compiled here, so it must be too.
        variant = variant.with_settings({})

    def time_left() -> float:
        return end - time.monotonic()

    with jobs.task(math.ceil(seconds)) as report:
        report("Tuning: checking the kernel as it is", 0)
        check_runnable(variant)
        space = Space(variant, lists)
        if not space.moves:
            raise ValueError("There is nothing to tune, because no option or optimisation is left to change.")
        with (
            building(variant) as builder,
            Stopwatch(variant.program.knobs) as stopwatch,
            _asking_reference(variant, _FOR_THE_REFERENCE * seconds) as answer,
        ):
            judge = Judge(variant, answer, stopwatch, timeout)
            if variant.target.shares_host_memory:  # Its work would disturb the timings.
                judge.check_start()
            search = Search(variant, space, builder, judge, stopwatch)

            def show_progress() -> None:
                label = f"Tuning: {len(search.tried) - 1} tried, about {1 / ratio_of(search.leader()):.2f}×"
                report(label, int(seconds - time_left()))

            def time_to_search() -> float:
                return time_left() - min(final.seconds_needed(search), seconds / 2)

            try:
                search.run(time_to_search, show_progress)
                confirming = min(2 * final.ROUNDS * search.timing_seconds + judge.seconds, seconds / 4)
                winner, is_pruned = final.choose(search, lambda: time_left() - confirming)
                was_stopped = False
            except (jobs.Cancelled, KeyboardInterrupt):
                builder.cancel()
                winner, is_pruned, was_stopped, end = None, False, True, time.monotonic()
            with jobs.Job():  # A cancelled one would stop this too.
                judge.check_start()
                winner = winner or final.best_right(search)
                lead = final.confirm(search, winner, time_left()) if winner is not search.start else None
    return _describe(variant, search, winner, lead, is_pruned, was_stopped)


@contextmanager
def _asking_reference(variant: Variant, patience: float) -> Iterator[Future[Answer]]:
    """Triton's interpreter is slow, so it works while the first variants compile."""
    reference, job = variant.specialisation.reference, jobs.Job()
    with ThreadPoolExecutor(1, "explorer-reference") as thread:
        if isinstance(reference, Computed):  # The user's function is called on their own thread.
            reference.answer(patience)
        try:
            yield jobs.submit(thread, job, lambda: reference.answer(patience))
        finally:
            job.cancel()


def _describe(
    start: Variant,
    search: Search,
    winner: Candidate,
    lead: final.Lead | None,
    is_pruned: bool,
    was_stopped: bool,
) -> Tuning:
    judge, pipeline = search.judge, start.replayed.pipeline
    reference, seconds = judge.check_start().reference, lead.seconds if lead else search.start_seconds
    has_won = bool(lead and lead.is_real)
    notes = ["The search was stopped."] * was_stopped
    if has_won and not is_pruned:
        notes.append("It was not timed without each change, so it may hold a needless one.")
    if has_won and winner.variant and winner.variant.option_values.get("num_ctas", 1) > 1:
        notes += [_UNREPEATABLE] * any(step.name in roles.UNREPEATABLE for step in pipeline.steps)
    notes += [*search.space.notes, *judge.notes]
    notes += filter(None, warnings_of_steps(winner.variant if has_won and winner.variant else start))
    ranked = search.ranked()
    others = (each for each in search.tried.values() if each not in ranked)
    tries = tuple(
        Try(each.changes.phrases, each.status, 1 / ratio_of(each) if each in ranked else None, each.message)
        for each in (*ranked, *others)
        if each is not search.start
    )
    rest = seconds, reference, tries, passes_left_out(pipeline, start.compile()), tuple(notes)
    if not (lead and has_won and winner.variant):
        return Tuning(start, (), 1.0, (1.0, 1.0), *rest)
    return Tuning(winner.variant, winner.changes.phrases, lead.speedup, (lead.low, lead.high), *rest)
