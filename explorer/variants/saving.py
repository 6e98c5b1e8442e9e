"""An exploration as a file: a zip of one JSON manifest, texts and raw bytes. Reading one runs nothing."""

from __future__ import annotations

import dataclasses
import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np

from explorer import targets
from explorer.frontend.arguments import Array, Descriptor, Inputs, Region, numpy_dtype
from explorer.frontend.memory import DTYPES
from explorer.frontend.program import Declared, Parameter, Program
from explorer.pipeline import Failure, Knobs, StepResult, Trace
from explorer.pipeline.changes import (
    SIZE_LIMIT,
    Change,
    Edit,
    Insert,
    Move,
    Override,
    PythonPass,
    SavedPass,
    Switch,
)
from explorer.running import tritons
from explorer.running.departures import answer_to_save
from explorer.running.references import INTERPRETER, Answer
from explorer.system.files import replacing
from explorer.triton_adapter import installs
from explorer.triton_adapter.kernels import Source
from explorer.triton_adapter.knobs import present_knobs
from explorer.variants.compiler import Compiler
from explorer.variants.origins import FromText
from explorer.variants.variant import Variant
from explorer.variants.written import Written

KIND = "triton-ir-explorer"
FORMAT = 2
_MANIFEST = "exploration.json"
_LONG_TEXT = 2000
_ARRAY_LIMIT = 16 << 30
_TEXT_LIMIT = 16 * SIZE_LIMIT

# These names, and their classes' fields, are the format. A field may be added only with a default.
_RECORDS: dict[str, Any] = {
    "answer": Answer,
    "array": Array,
    "declared": Declared,
    "descriptor": Descriptor,
    "edit": Edit,
    "failure": Failure,
    "inputs": Inputs,
    "insert": Insert,
    "move": Move,
    "override": Override,
    "parameter": Parameter,
    "program": Program,
    "python-pass": SavedPass,
    "region": Region,
    "source": Source,
    "step": StepResult,
    "switch": Switch,
    "trace": Trace,
    "written": Written,
}
_RECORD_NAMES = {record: name for name, record in _RECORDS.items()}


def save(variant: Variant, path: str | os.PathLike[str], arrays: bool = True) -> None:
    """Without its arrays it also leaves out the steps' texts, which can be made again."""
    specialisation, trace = variant.specialisation, variant.compile()
    has_answer = arrays and specialisation.inputs and not specialisation.failure
    with variant.in_its_triton():
        answer = answer_to_save(specialisation, trace) if has_answer else Answer()
    triton, architecture = variant.made_for
    contents = {
        "target": specialisation.target.name,
        "program": dataclasses.replace(specialisation.program, knobs=None),
        "knobs": variant.compiler.knobs,
        "notes": variant.lasting_notes,
        "failure": specialisation.failure,
        "inputs": specialisation.inputs if arrays else None,
        "answer": dataclasses.replace(answer, seconds=None),
        "constexprs": dict(specialisation.constexprs),
        "sources": variant.origin.sources,
        "changes": [_without_python(change, variant, trace) for change in variant.changes],
        "trace": trace if arrays else None,
        "written": variant.written,
        "architecture": architecture,
    }
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        header = {"kind": KIND, "format": FORMAT, "triton": triton}
        archive.writestr(_MANIFEST, json.dumps({**header, "contents": _Writer(archive).encode(contents)}))


def _without_python(change: Change, variant: Variant, trace: Trace) -> Change:
    if not isinstance(change, Insert) or not isinstance(change.what, PythonPass):
        return change
    for step, result in zip(variant.pipeline.steps, trace.steps, strict=True):
        if step.action is change.what:
            made = result.text if step.enabled and not step.edited else ""
            return Insert(SavedPass(change.name, trace.before(step.id), made), change.after)
    return Insert(SavedPass(change.name, "", ""), change.after)  # It is set aside.


class _Writer:
    """Values as JSON. A dict there is always tagged, and long texts and arrays are members of their own."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._texts: dict[str, str] = {}

    def encode(self, value: Any) -> Any:
        if type(value) in _RECORD_NAMES:
            fields = {
                field.name: self.encode(getattr(value, field.name)) for field in dataclasses.fields(value)
            }
            return {"record": _RECORD_NAMES[type(value)], "fields": fields}
        if isinstance(value, dict):
            return {"dict": {str(key): self.encode(item) for key, item in value.items()}}
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, np.ndarray):
            member = f"arrays/{len(self._archive.filelist)}"
            self._archive.writestr(member, np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return {"bytes": member, "dtype": value.dtype.name, "shape": value.shape}
        if isinstance(value, str) and len(value) > _LONG_TEXT:
            if value not in self._texts:
                self._texts[value] = f"texts/{len(self._texts)}"
                self._archive.writestr(self._texts[value], value)
            return {"text": self._texts[value]}
        # A constexpr may be any object. It cannot be changed after loading, so its name will do.
        return value if isinstance(value, str | int | float | None) else str(value)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._texts: dict[str, str] = {}
        self._arrays: dict[str, bytes] = {}

    def decode(self, value: Any) -> Any:
        match value:
            case {"record": name, "fields": fields}:
                return _RECORDS[name](**{key: self.decode(item) for key, item in fields.items()})
            case {"dict": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"bytes": member, "dtype": dtype, "shape": shape} if dtype in DTYPES:
                if member not in self._arrays:
                    self._arrays[member] = _read(self._archive, member)
                return np.frombuffer(self._arrays[member], numpy_dtype(dtype)).reshape(shape)
            case {"text": member} if member.startswith("texts/"):
                if member not in self._texts:
                    self._texts[member] = _read(self._archive, member).decode()
                return self._texts[member]
            case list():
                return tuple(map(self.decode, value))
            case dict():
                raise ValueError(f"an entry has the keys {list(value)}")
        return value


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the member declares. Unasked, or with another method, `zipfile` inflates it all first."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _Refused("is compressed in a way that saved explorations are not.")
    with archive.open(member) as file:
        return file.read(member.file_size)


class _Refused(Exception):
    pass


def is_saved(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as a saved exploration does. It may still be cut or foreign."""
    with open(path, "rb") as file:
        return file.read(4) == b"PK\x03\x04"


def load(path: str | os.PathLike[str]) -> Variant:
    if not is_saved(path):
        raise ValueError(f"{path} is not a saved exploration.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _manifest(archive)
            contents = _Reader(archive).decode(manifest["contents"])
        return _variant(
            manifest["triton"], **(_from_format_1(contents) if manifest["format"] == 1 else contents)
        )
    except _Refused as reason:
        raise ValueError(f"{path} {reason}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        raise ValueError(f"{path} is cut short or damaged. Copy or save it again.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged, and cannot be loaded: {error}") from None


def _from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Format 1 marks the interpreter's answer only by an older label, and its texts ignore `ir_override`.

    It does not record knobs, so no difference in them is claimed.
    """
    answer, program = contents["answer"], contents["program"]
    if answer.source == "NumPy (Triton's interpreter)":
        answer = dataclasses.replace(answer, source=INTERPRETER, interpreted=True)
    options = {name: value for name, value in program.options.items() if name != "ir_override"}
    program = dataclasses.replace(program, options=options)
    return contents | {"answer": answer, "program": program, "knobs": present_knobs()}


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise _Refused("is a zip file, but not a saved exploration. If it holds IR, unpack it first.")
    arrays = [member.file_size for member in archive.filelist if member.filename.startswith("arrays/")]
    texts = [member.file_size for member in archive.filelist if not member.filename.startswith("arrays/")]
    if max(texts) > SIZE_LIMIT or sum(texts) > _TEXT_LIMIT or sum(arrays) > _ARRAY_LIMIT:
        raise _Refused(
            f"is too large to load. The limits are {SIZE_LIMIT >> 20} MiB for one text, "
            f"{_TEXT_LIMIT >> 30} GiB for all texts, and {_ARRAY_LIMIT >> 30} GiB for arrays."
        )
    manifest = json.loads(_read(archive, _MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
        raise _Refused("is a zip file, but not a saved exploration.")
    if manifest["format"] > FORMAT:
        raise _Refused(
            f"has format {manifest['format']}, and this release reads up to {FORMAT}. Upgrade {KIND}."
        )
    return manifest


def _known_triton(version: str) -> installs.Install | None:
    """The file's own, if the user has put it among theirs. A file never names a folder to load code from."""
    if version == Compiler.present().triton or installs.release_of(version) < installs.OLDEST:
        return None
    fitting = (each for each in installs.known() if each.version == version)
    return next((dataclasses.replace(each, given=version) for each in fitting), None)


def _variant(
    triton: str,
    target: str,
    changes: tuple[Change, ...],
    trace: Trace | None,
    architecture: str = "",
    knobs: Knobs = (),
    notes: tuple[str, ...] = (),
    **parts: Any,
) -> Variant:
    """The knobs are only told of, and never set: one may name a program to run, or a library to load."""
    origin = FromText(target_name=target, **parts)
    expected = [
        (origin.program, Program),
        (origin.answer, Answer),
        (origin.program.override, Override if origin.program.options.get("ir_override") else Override | None),
        (trace, Trace | None),
        (origin.written, Written),
        (origin.inputs, Inputs | None),
    ]
    expected += [(step, StepResult) for step in (trace.steps if trace else ())] + [
        (change, Change) for change in changes
    ]
    expected += [
        (text, str) for text in (triton, architecture, *notes, *dict(knobs).keys(), *dict(knobs).values())
    ]
    if not all(isinstance(value, kind) for value, kind in expected):
        raise ValueError("a part is of the wrong kind")
    for array in origin.inputs.arrays if origin.inputs else ():
        assert origin.inputs
        if array.dtype not in DTYPES:
            raise ValueError(f"{array.name} has the type {array.dtype}")
        array.view(origin.inputs.regions[array.region].data)  # NumPy refuses one that leaves its region.
    try:
        found = targets.find(target)
    except ValueError:
        raise _Refused(f"is for the target {target}, which is not installed here.") from None
    with tritons.using(_known_triton(triton)):
        variant = Variant.of(origin, found)
    variant = dataclasses.replace(variant, changes=changes, first_compiler=Compiler(triton, knobs))
    variant.trace, variant.saved_notes = trace, notes if trace else None
    variant.saved_for = triton, architecture or found.architecture  # Format 1 does not name its processor.
    return variant
