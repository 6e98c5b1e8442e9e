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
from explorer.pipeline import Failure, StepResult, Trace
from explorer.pipeline.changes import SIZE_LIMIT, Change, Edit, Insert, Move, PythonPass, SavedPass, Switch
from explorer.running.references import Answer
from explorer.running.specialisation import TIMEOUT
from explorer.system.files import replacing
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.triton_adapter.kernels import Source
from explorer.variants.origins import FromText
from explorer.variants.variant import Variant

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
    "parameter": Parameter,
    "program": Program,
    "python-pass": SavedPass,
    "region": Region,
    "source": Source,
    "step": StepResult,
    "switch": Switch,
    "trace": Trace,
}
_RECORD_NAMES = {record: name for name, record in _RECORDS.items()}


def save(variant: Variant, path: str | os.PathLike[str]) -> None:
    specialisation, trace = variant.specialisation, variant.compile()
    answer = (
        specialisation.reference.answer(TIMEOUT)
        if specialisation.inputs and not specialisation.failure
        else Answer()
    )
    contents = {
        "target": specialisation.target.name,
        "program": specialisation.program,
        "failure": specialisation.failure,
        "inputs": specialisation.inputs,
        "answer": dataclasses.replace(answer, seconds=None),
        "constexprs": dict(specialisation.constexprs),
        "sources": variant.origin.sources,
        "changes": [_without_python(change, variant, trace) for change in variant.replayed.applied],
        "trace": trace,
    }
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        header = {"kind": KIND, "format": FORMAT, "triton": TRITON_VERSION}
        archive.writestr(_MANIFEST, json.dumps({**header, "contents": _Writer(archive).encode(contents)}))


def _without_python(change: Change, variant: Variant, trace: Trace) -> Change:
    if not isinstance(change, Insert) or not isinstance(change.what, PythonPass):
        return change
    place, step = next(pair for pair in enumerate(variant.pipeline.steps) if pair[1].action is change.what)
    made = trace.steps[place].text if step.enabled and not step.edited else ""
    return Insert(SavedPass(change.name, trace.before(step.id), made), change.after)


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

    def decode(self, value: Any) -> Any:
        match value:
            case {"record": name, "fields": fields}:
                return _RECORDS[name](**{key: self.decode(item) for key, item in fields.items()})
            case {"dict": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"bytes": member, "dtype": dtype, "shape": shape} if dtype in DTYPES:
                return np.frombuffer(self._archive.read(member), numpy_dtype(dtype)).reshape(shape)
            case {"text": member}:
                if member not in self._texts:
                    self._texts[member] = self._archive.read(member).decode()
                return self._texts[member]
            case list():
                return tuple(map(self.decode, value))
            case dict():
                raise ValueError(f"an entry has the keys {list(value)}")
        return value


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
        return _variant(**(_from_format_1(contents) if manifest["format"] == 1 else contents))
    except _Refused as reason:
        raise ValueError(f"{path} {reason}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        raise ValueError(f"{path} is cut short or damaged. Copy or save it again.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged, and cannot be loaded: {error}") from None


def _from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Format 1 marks the interpreter's answer only by its label."""
    answer = contents["answer"]
    interpreted = answer.source == "NumPy (Triton's interpreter)"
    return contents | {"answer": dataclasses.replace(answer, interpreted=interpreted)}


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise _Refused("is a zip file, but not a saved exploration.")
    arrays = [member.file_size for member in archive.filelist if member.filename.startswith("arrays/")]
    texts = [member.file_size for member in archive.filelist if not member.filename.startswith("arrays/")]
    if max(texts) > SIZE_LIMIT or sum(texts) > _TEXT_LIMIT or sum(arrays) > _ARRAY_LIMIT:
        raise _Refused(
            f"is too large to load. The limits are {SIZE_LIMIT >> 20} MiB for one text, "
            f"{_TEXT_LIMIT >> 30} GiB for all texts, and {_ARRAY_LIMIT >> 30} GiB for arrays."
        )
    manifest = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
        raise _Refused("is a zip file, but not a saved exploration.")
    if manifest["format"] > FORMAT:
        raise _Refused(
            f"has format {manifest['format']}, and this release reads up to {FORMAT}. Upgrade {KIND}."
        )
    return manifest


def _variant(target: str, changes: tuple[Change, ...], trace: Trace, **parts: Any) -> Variant:
    origin = FromText(target_name=target, **parts)
    expected = [
        (origin.program, Program),
        (origin.answer, Answer),
        (trace, Trace),
        (origin.inputs, Inputs | None),
    ]
    expected += [(step, StepResult) for step in trace.steps] + [(change, Change) for change in changes]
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
    variant = dataclasses.replace(Variant.of(origin, found), changes=changes)
    variant.trace, variant.is_as_saved = trace, True
    return variant
