"""Scripts that repeat a compile, or one step of it, with nothing but Triton."""

from __future__ import annotations

import json
import os
import pprint
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

from explorer.pipeline import Action, Knobs
from explorer.triton_adapter.actions import Codegen, Passes, ToLlvmIr
from explorer.triton_adapter.knobs import knob_names
from explorer.triton_adapter.ptxas import Ptxas
from explorer.triton_adapter.whole_stages import WholeStage

HEAD = '"""Shows a failure of Triton\'s compiler. It needs no GPU."""\n'

_USUAL_WARPS = 4
_OPENING = """
import os
from pathlib import Path
{variables}
import triton
{imports}

print("Triton", triton.__version__, flush=True)
path = Path(__file__).with_name({input!r})
"""
_WHOLE = "triton.compile(str(path), target=target, options=options)\n"
_PARSE = """context = libtriton.ir.context()
libtriton.ir.load_dialects(context)
{dialects}module = libtriton.ir.parse_mlir_module(str(path), context)
module.context = context
"""
_TRANSLATE = """llvm = libtriton.llvm
llvm.init_targets()
llvm_context = llvm.context()
llvm.optimize_module(llvm.to_module(module, llvm_context), llvm.OPTIMIZE_O3)
"""
_STAGE = """backend, stages = make_backend(target), {{}}
options = backend.parse_options(options)
backend.add_stages(stages, options, Language.TRITON)
libtriton.llvm.init_targets()
text, metadata = path.read_text(), {{"target": target, **vars(options)}}
for stage in {stages!r}:
    text = stages[stage](text, metadata)
"""
_IMPORTS = {
    "libtriton.": "from triton._C import libtriton",
    "GPUTarget(": "from triton.backends.compiler import GPUTarget",
    "Language.": "from triton.backends.compiler import Language",
    "make_backend(": "from triton.compiler import make_backend",
}
_TRAILER = """
{{-#
  external_resources: {{
    mlir_reproducer: {{
      pipeline: "{pipeline}",
      disable_threading: true,
      verify_each: true
    }}
  }}
#-}}
"""


@dataclass(frozen=True)
class Setting:
    target: GPUTarget | None  # None is for passes that need no GPU's dialects.
    options: Mapping[str, Any]
    knobs: Knobs


@dataclass(frozen=True)
class Script:
    """`body` reads `text` from the file `input`. It is the text `after` a stage, or else one step's input."""

    setting: Setting
    body: str
    input: str
    text: str
    after: str | None = None

    @property
    def target(self) -> GPUTarget | None:
        return self.setting.target

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.setting.options) if "options" in self.body else {}

    @property
    def variables(self) -> dict[str, str]:
        return {name: value for name, value in self.setting.knobs if name.isupper()}

    @property
    def code(self) -> str:
        body = self.body + 'print("It did not fail.")\n'
        if "options" in self.body:
            body = f"options = {pprint.pformat(self.options, width=100, sort_dicts=False)}\n{body}"
        if target := self.target:
            body = f"target = GPUTarget({target.backend!r}, {target.arch!r}, {target.warp_size!r})\n{body}"
        opening = _OPENING.format(
            variables=f"\nos.environ.update({self.variables!r})\n" if self.variables else "",
            imports="\n".join(line for used, line in _IMPORTS.items() if used in body),
            input=self.input,
        )
        return HEAD + (opening if self.variables else opening.replace("import os\n", "")) + body


def is_tritons(action: Action) -> bool:
    return type(action).__module__ in {each.__module__ for each in (Passes, Ptxas, WholeStage)}


def whole_compile(setting: Setting, stage: str, text: str) -> Script:
    """`triton.compile` takes a file as the finished text of its stage."""
    return Script(setting, _WHOLE, f"reproducer.{stage}", text, stage)


def one_step(setting: Setting, action: Action, text: str) -> Script | None:
    parse = _PARSE.format(dialects="make_backend(target).load_dialects(context)\n" if setting.target else "")
    match action:
        case Passes(_, calls):
            adding = (
                f"libtriton.{c.path}({', '.join(['manager', *map(repr, c.arguments)])})\n" for c in calls
            )
            body = f"{parse}manager = libtriton.ir.pass_manager(context)\n{''.join(adding)}"
            return Script(setting, body + 'manager.run(module, "reproducer")\n', "reproducer.mlir", text)
        case ToLlvmIr():
            return Script(setting, parse + _TRANSLATE, "reproducer.mlir", text)
        case Codegen(stage=stage):
            stages = [stage, "hsaco"] if stage == "amdgcn" else [stage]
            return Script(setting, _STAGE.format(stages=stages), "reproducer.llir", text)
        case Ptxas():
            return Script(setting, _STAGE.format(stages=["cubin"]), "reproducer.ptx", text)
    return None


def pipeline_of(action: Action) -> str | None:
    """As `triton-opt` spells it, if the action is MLIR passes."""
    if not isinstance(action, Passes):
        return None
    context = ir.context()
    manager = ir.pass_manager(context)
    for call in action.calls:
        call.apply(manager)
    return manager.get_pipeline_str().removeprefix("any(").removesuffix(")")


def describe(steps: Iterable[tuple[str, Action]]) -> list[str]:
    """Each step as a pass with its options, or else by the name given."""
    return [pipeline_of(action) or name for name, action in steps]


def trailer(action: Action) -> str:
    """What makes the input of some passes a reproducer for `triton-opt --run-reproducer`."""
    pipeline = pipeline_of(action)
    return _TRAILER.format(pipeline=f"builtin.module({pipeline})".replace('"', r"\22")) if pipeline else ""


def metadata(script: Script, name: str, version: str) -> str:
    """The JSON that Triton's cache would keep beside the script's input, which names no target itself."""
    assert script.target
    facts = {"name": name, "target": vars(script.target), "triton_version": version}
    return json.dumps({**facts, "num_warps": _USUAL_WARPS, **script.setting.options}, default=str) + "\n"


def environment() -> dict[str, str]:
    """This process's, without Triton's knobs: a script sets its own."""
    return {name: os.environ[name] for name in os.environ.keys() - knob_names() - {"TRITON_INTERPRET"}}
