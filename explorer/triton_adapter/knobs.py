"""Triton's knobs, whether set in the environment or on `triton.knobs`, as environment variables."""

from __future__ import annotations

from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars, getenv

from explorer.pipeline import Knobs

_GROUPS = (knobs.compilation, knobs.language, knobs.nvidia, knobs.amd, knobs.runtime)
_CHANGE_NO_CODE = {
    "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS",
    "TRITON_ALWAYS_COMPILE",
    "TRITON_FRONT_END_DEBUGGING",
    "TRITON_INTERPRET",
    "TRITON_LIBCUDA_PATH",
    "TRITON_LIBHIP_PATH",
    "TRITON_STORE_BINARY_ONLY",
}
_DECLARED = [
    (group, name, knob.key)
    for group in _GROUPS
    for name, knob in group.knob_descriptors.items()
    if knob.key not in _CHANGE_NO_CODE
]
_STAGES_HOOK = "add_stages_inspection_hook"
# These act inside `triton.compile`, between its stages.
_NOT_FOLLOWED = {
    "TRITON_KERNEL_OVERRIDE": "Pass the file as ir_override instead.",
    "USE_IR_LOC": "Locations here are those of the Python.",
    _STAGES_HOOK: "Use with_pass() or edited() instead.",
}


def present_knobs() -> Knobs:
    """Those that are set now, and that compiled code may depend on."""
    values = {name: getenv(name) for name in knob_names()}
    for group, name, key in _DECLARED:
        if name in vars(group):  # It wins over the environment, and need not have been copied there.
            value = vars(group)[name]
            values[key] = int(value) if isinstance(value, bool) else value
    if hook := knobs.runtime.add_stages_inspection_hook:
        values[_STAGES_HOOK] = getattr(hook, "__name__", type(hook).__name__)
    return tuple(sorted((name, str(value)) for name, value in values.items() if value is not None))


def knob_names() -> set[str]:
    """Every variable of this process's environment that `present_knobs` stands for."""
    return {*get_cache_invalidating_env_vars(), *(key for _, _, key in _DECLARED)}


def not_followed(given: Knobs) -> list[str]:
    """A sentence for each of these knobs that stock Triton would obey, and the explorer does not."""
    return [
        f"{name} is set, and the explorer does not follow it. {_NOT_FOLLOWED[name]}"
        for name, value in given
        if name in _NOT_FOLLOWED and value.lower() not in ("", "0", "false", "off")
    ]


def stores_binary_only() -> bool:
    return knobs.compilation.store_binary_only


def forbids_fp_fusion(asked: bool | None) -> bool:
    """Whether the knobs switch fusion off for a launch whose `enable_fp_fusion` is `asked`."""
    forced = getattr(knobs.language, "force_disable_fp_fusion", False)  # Triton 3.6 lacks it.
    return forced or (asked is None and not knobs.language.default_fp_fusion)
