"""Writes the files of a bug report, once it has seen their script fail with stock Triton alone."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from explorer.investigations.base import Input, Question, Report, investigation
from explorer.investigations.reduce import LIMIT, SECONDS, Failing, Reduction, reduce
from explorer.investigations.reduce.search import first_symptom
from explorer.investigations.reduce.symptoms import Symptom, gist, to_failure
from explorer.ir.listing import listing_of
from explorer.pipeline import Step
from explorer.pipeline.changes import change_as_code
from explorer.render.listings import draw_lines
from explorer.render.markup import Html, joined, paragraph, tag
from explorer.running import jobs
from explorer.running.specialisation import check_seconds
from explorer.running.worker import PATIENCE, ask
from explorer.system.files import replacing
from explorer.triton_adapter import modules, stock
from explorer.triton_adapter.backends import TRITON_FOLDER
from explorer.variants.variant import Variant

SCRIPT, PAGE, FOR_TRITON_OPT = "reproducer.py", "reproducer.md", "reproducer.mlir"
METADATA = "reproducer.json"
_INPUTS = tuple(f"reproducer.{kind}" for kind in ("ttir", "ttgir", "llir", "ptx"))
_OURS = (SCRIPT, PAGE, FOR_TRITON_OPT, METADATA, *_INPUTS)
# Runs the script where none of our modules can be imported.
_WITHOUT_US = """
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.modules["explorer"] = None
sys.path.insert(0, sys.argv[1])
runpy.run_path(sys.argv[2], run_name="__main__")
"""


@dataclass(frozen=True)
class Reproducer(Report):
    """`files` are in `folder`. `page` is the text of the bug report."""

    folder: Path
    files: tuple[str, ...]
    message: str
    page: str

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def __str__(self) -> str:
        return f"Wrote {', '.join(self.files)} in {self.folder}.\n{self.message}"

    def html(self) -> Html:
        page = tag("details", tag("summary.tx-muted", PAGE), draw_lines(self.page.splitlines(), "text"))
        return joined(tag("p.tx-headline", "It fails with stock Triton alone"), paragraph(str(self)), page)


@investigation(
    "Reproducer",
    Question.COMPILER,
    "Write the files",
    [Input("folder", "where to write the files: by default, reproducer", field="text"), SECONDS],
)
def reproducer(
    variant: Variant, folder: str | os.PathLike[str] = "reproducer", seconds: float = LIMIT
) -> Reproducer:
    """Writes a bug report for Triton: the reduced IR, the passes, the versions and a script that fails."""
    check_seconds("seconds", seconds)
    place = _checked_folder(folder)
    failing = Failing.of(variant)
    if not stock.is_tritons(failing.steps[-1].action):
        step = failing.steps[-1].id
        raise ValueError(f"{step} is a step of the CPU backend, and not of Triton. reduce() can shrink it.")
    for case, size in _cases(variant, failing, seconds):
        knobs = case.variant.program.knobs
        symptom = ask(first_symptom, to_failure(case.steps), case.text, PATIENCE, knobs=knobs)
        with jobs.task(1) as report:
            for script in _scripts(case):
                report(f"Trying stock Triton on {script.input}", 0)
                if _fails_alike(case.variant, script, symptom):
                    return _write(place, case, script, symptom, size)
    raise ValueError(
        f"Stock Triton does not fail like {failing.steps[-1].id} on this IR, so no files were written. "
        "The fault may be the explorer's."
    )


def _checked_folder(folder: str | os.PathLike[str]) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise ValueError(f"folder is a path, not {folder!r}.")
    place = Path(os.fspath(folder).strip() or "reproducer").expanduser().absolute()
    nearest = next(each for each in (place, *place.parents) if os.path.exists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} is not a folder that can be written to.")
    taken = [name for name in _OURS if (place / name).exists()]
    is_earlier = (place / SCRIPT).is_file() and (place / SCRIPT).read_bytes().startswith(stock.HEAD.encode())
    if taken and not is_earlier:
        raise ValueError(f"{place} already holds {taken[0]}, which is not an earlier reproducer's.")
    return place


def _cases(variant: Variant, failing: Failing, seconds: float) -> Iterator[tuple[Failing, str]]:
    """The reduced failure and then the whole one, each with a sentence. PTX, say, cannot be reduced."""
    found = variant.reports.get("reduce")
    with suppress(ValueError):
        if not (isinstance(found, Reduction) and found.is_minimal):
            found = reduce(variant, seconds)
        end = "no single one can be removed" if found.is_minimal else "more may go"
        yield Failing.of(found.reduced), f"The IR was reduced to {found.after} operations, and {end}."
    yield failing, "The IR is not reduced."


def _scripts(failing: Failing) -> Iterator[stock.Script]:
    """The likeliest to work on a maintainer's Triton first. Locations hold the user's paths, so go last."""
    variant, trace, last = failing.variant, failing.trace, failing.steps[-1]
    options = {name: value for name, value in variant.program.options.items() if name != "ir_override"}
    setting = stock.Setting(getattr(variant.target, "triton_target", None), options, variant.compiler.knobs)
    scripts = [
        stock.whole_compile(setting, stage, trace.stages[stage])
        for stage in ("ttir", "ttgir")
        if stage in trace.stages and stage != last.stage and _is_usual_after(failing, stage)
    ]
    if alone := stock.one_step(setting, last.action, trace.before(last.id) + _trailer(failing)):
        scripts.append(alone)
    yield from (replace(script, text=_without_locations(script.text)) for script in scripts)
    yield from scripts


def _trailer(failing: Failing) -> str:
    return ask(stock.trailer, failing.steps[-1].action, knobs=failing.variant.program.knobs)


def _is_usual_after(failing: Failing, stage: str) -> bool:
    def after(steps: tuple[Step, ...]) -> list[tuple[object, ...]]:
        start = max((place for place, step in enumerate(steps, 1) if step.stage == stage), default=0)
        return [(step.action, step.enabled, step.edit) for step in steps[start:]]

    steps = failing.variant.pipeline.steps
    own = after(steps[: steps.index(failing.steps[-1]) + 1])
    return own == after(failing.variant.specialisation.baseline.pipeline.steps)[: len(own)]


def _without_locations(text: str) -> str:
    return "\n".join(listing_of(text).rows) + "\n"


def _fails_alike(variant: Variant, script: stock.Script, symptom: Symptom) -> bool:
    triton = variant.triton.folder if variant.triton else str(Path(TRITON_FOLDER).parent)
    with tempfile.TemporaryDirectory() as draft:
        _write_files(Path(draft), {SCRIPT: script.code, script.input: script.text})
        command = [sys.executable, "-c", _WITHOUT_US, triton, SCRIPT]
        environment = stock.environment() | {"TRITON_CACHE_DIR": os.path.join(draft, "cache")}
        try:
            done = subprocess.run(command, cwd=draft, env=environment, capture_output=True, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            return False
    log = (done.stderr + done.stdout).decode(errors="replace")
    if not done.returncode:
        return False
    if not symptom.gist:
        return done.returncode == -symptom.signal and not modules.last_words(log)
    return symptom.gist in gist(f"{modules.last_words(log)}\n{log}")


def _write(place: Path, failing: Failing, script: stock.Script, symptom: Symptom, size: str) -> Reproducer:
    variant, last = failing.variant, failing.steps[-1]
    files = {SCRIPT: script.code, script.input: script.text}
    if script.target and script.input in _INPUTS:
        files[METADATA] = stock.metadata(script, variant.name, variant.compiler.triton)
    before = failing.trace.before(last.id)
    if (trailer := _trailer(failing)) and script.input != FOR_TRITON_OPT:
        files[FOR_TRITON_OPT] = (before if " loc(" in script.text else _without_locations(before)) + trailer
    if changes := ", ".join(change_as_code(change, brief=True)[1:] for change in variant.replayed.applied):
        size += f" It comes from a changed pipeline, so Triton's own may never make it: {changes}."
    files[PAGE] = _page(failing, script, symptom, size, bool(trailer))
    try:
        place.mkdir(parents=True, exist_ok=True)
        _write_files(place, files)
        for name in set(_OURS) - set(files):
            (place / name).unlink(missing_ok=True)
    except OSError as error:
        raise ValueError(f"The files cannot be written: {error}") from None
    ran = f"{SCRIPT} was run with Triton {variant.compiler.triton} alone"
    message = f"{ran}, and failed as {last.id} does: {symptom}\n{size}"
    if script.text != _without_locations(script.text):
        message += " It fails only with its locations, so the files name your Python files."
    return Reproducer(place, tuple(files), message, files[PAGE])


def _write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        with replacing(folder / name) as file:
            file.write(text.encode())


def _page(failing: Failing, script: stock.Script, symptom: Symptom, size: str, has_trailer: bool) -> str:
    variant, last = failing.variant, failing.steps[-1]
    steps = variant.pipeline.steps
    ran = [step for step in steps[: steps.index(last) + 1] if step.enabled]
    ran = ran[max((at for at, step in enumerate(ran, 1) if step.stage == script.after), default=0) :]
    ran = ran if script.after else [last]
    passes = ask(stock.describe, [(step.name, step.action) for step in ran], knobs=variant.program.knobs)
    facts = {
        "Triton": variant.compiler.triton,
        "Python": platform.python_version(),
        "System": f"{platform.system()} {platform.machine()}",
        "Target": variant.target.name if script.target else "none is needed",
        "Options": ", ".join(f"{name}={value!r}" for name, value in script.options.items()) or "the defaults",
        "Environment": " ".join(f"{name}={value}" for name, value in script.variables.items())
        or "nothing set",
    }
    commands = [f"python {SCRIPT}", *[f"triton-opt --run-reproducer {FOR_TRITON_OPT}"] * has_trailer]
    parts = [
        f"# {last.name} fails in Triton {variant.compiler.triton}",
        _block(str(symptom)),
        "## To reproduce",
        _block("\n".join(commands)),
        f"The script needs only Triton, and no GPU. {size}"
        + f" {FOR_TRITON_OPT} is the failing pass's own input, and was not tried in triton-opt."
        * has_trailer,
        "## Versions",
        "\n".join(f"- {name}: {value}" for name, value in facts.items()),
        f"## {script.input}",
        _block(script.text.rstrip()),
        "## Passes, up to the one that fails",
        _block("\n".join(passes)),
    ]
    return "\n\n".join(parts) + "\n"


def _block(text: str) -> str:
    """Indented, since no text can end such a block early."""
    return "\n".join(f"    {line}" for line in text.split("\n"))
