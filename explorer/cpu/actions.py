"""The kinds of step in the CPU pipeline. Making one is free: the compilers are imported when it runs."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from explorer.pipeline import Action, Step
from explorer.triton_adapter import generic
from explorer.triton_adapter.actions import Passes


class ModuleAction(ABC):
    """Changes a module of upstream MLIR in place."""

    @abstractmethod
    def apply(self, module: Any) -> None: ...

    def __call__(self, text: str) -> str:
        return _apply_all([self], text)


@dataclass(frozen=True)
class MlirPass(ModuleAction):
    """An upstream pass, with its options, as `mlir-opt` spells it."""

    pipeline: str

    def apply(self, module: Any) -> None:
        from explorer.cpu import mlir

        mlir.pass_manager(self.pipeline).run(module.operation)


@dataclass(frozen=True)
class Rewrite(ModuleAction):
    """A pass of our own: `module:function` under `explorer.cpu`, and what it takes after the module."""

    function: str
    arguments: tuple[Any, ...] = ()

    def apply(self, module: Any) -> None:
        pkgutil.resolve_name(f"explorer.cpu.{self.function}")(module, *self.arguments)
        module.operation.verify()


def to_generic(text: str) -> str:
    from explorer.cpu import mlir

    with mlir.opened(generic.to_generic(text)) as module:
        return mlir.printed(module)


def to_llvm_ir(text: str) -> str:
    from explorer.cpu import mlir, translate

    with mlir.opened(text) as module:
        return translate.to_llvm_ir(module)


def _apply_all(actions: Iterable[Any], text: str) -> str:
    from explorer.cpu import mlir

    with mlir.opened(text) as module:
        for action in actions:
            action.apply(module)
        return mlir.printed(module)


def compile_stage(steps: Iterable[Step], text: str) -> str:
    """Runs the steps that are on, without printing and parsing between two of one kind."""

    def kind(action: Action) -> type:
        return ModuleAction if isinstance(action, ModuleAction) else type(action)

    for common, group in groupby((step.action for step in steps if step.enabled), kind):
        actions: list[Any] = list(group)
        if common is ModuleAction:
            text = _apply_all(actions, text)
        elif common is Passes:
            text = Passes(None, tuple(call for action in actions for call in action.calls))(text)
        else:
            for action in actions:
                text = action(text)
    return text
