"""What each of the page's changes makes of the variant on show."""

from __future__ import annotations

from explorer import targets
from explorer.ir.listing import listing_of
from explorer.variants.variant import Variant
from explorer.widgets import messages
from explorer.widgets.arranging import move_pass, remove_pass
from explorer.widgets.controls import set_option, with_only
from explorer.widgets.editing import UnreadableEdit, edit, redo_edit
from explorer.widgets.history import Revision


def change(revision: Revision, command: messages.VariantChange) -> tuple[Variant, messages.Reply]:
    """Raises ValueError to refuse."""
    variant = revision.variant
    match command:
        case messages.SwitchStep(step, enabled):
            return variant.switched([step], enabled), {}
        case messages.SetOption():
            return set_option(revision, command), {}
        case messages.SetTarget(name):
            return variant.with_target(targets.find(name)), {}
        case messages.EditStep():
            return _edit(variant, command)
        case messages.InsertPass(text, after):
            longer = variant.with_pass(text, after)
            steps = longer.pipeline.steps
            return longer, {"step": steps[steps.index(longer.step(after)) + 1].id}
        case messages.RemovePass(step):
            return remove_pass(variant, step), {}
        case messages.MoveStep(step, by):
            moved, step = move_pass(variant, step, by)
            return moved, {"step": step}
        case messages.Reset():
            return with_only(variant.reset(), revision.start.settings), {}


def _edit(variant: Variant, command: messages.EditStep) -> tuple[Variant, messages.Reply]:
    step, text = command.step, command.text
    if text is None:
        return variant.edited(step, None), {}
    present = variant.through(step)[1].text
    if command.original != present:
        if not command.redo and listing_of(command.original).rows != listing_of(present).rows:
            refusal = (
                f"The IR after {step} has changed since you opened it, so this text is of another program. "
                "Undo that change, or redo your edit on the new IR."
            )
            return variant, {"refusal": refusal, "outdated": True}
        text = redo_edit(command.original, text, present)
    try:
        return edit(variant, step, text), {}
    except UnreadableEdit as error:
        return variant, {"refusal": str(error), "line": error.line if text == command.text else None}
