"""The widget: carries a workbench's state to the page, and the page's clicks and questions back."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anywidget
import traitlets

from explorer.render import assets
from explorer.render.page import static_copy
from explorer.variants.variant import Stages, Variant
from explorer.widgets import messages
from explorer.widgets.workbench import Workbench

if TYPE_CHECKING:
    from explorer.exploration import Exploration


class ExplorerWidget(anywidget.AnyWidget):
    """Shows one exploration, or several with a chooser. `exploration` is the variant on show.

    Observe it to follow the user's changes, or set it to show another.
    """

    _esm = assets.script("notebook.js")
    _css = assets.styles()

    exploration: traitlets.Instance[Exploration] = traitlets.Instance("explorer.Exploration")
    _name = traitlets.Unicode().tag(sync=True)
    _state = traitlets.Dict().tag(sync=True)
    _opening = traitlets.Dict().tag(sync=True)  # The first pages, since a busy kernel may answer nothing.

    def __init__(
        self, exploration: Exploration, *others: Exploration, notes: Sequence[str] = (), **kwargs: Any
    ):
        if not all(isinstance(getattr(each, "variant", None), Variant) for each in (exploration, *others)):
            raise TypeError("ExplorerWidget shows an Exploration, such as explore(kernel)[grid](arguments).")
        self._shown, self._given = exploration, [exploration, *others]
        launches = [each.variant for each in self._given]
        self._workbench = Workbench(launches, notes, self._take_state, self._take_variant)
        state = self._workbench.state()
        super().__init__(exploration=exploration, _name=uuid.uuid4().hex, _state=state, **kwargs)
        self.on_msg(self._receive)
        self._workbench.start()

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until the background work is done. False if the time ran out first."""
        return self._workbench.wait(timeout)

    def close(self) -> None:
        if self.comm is not None and self._workbench.busy:
            self._workbench.command(messages.Cancel())
        super().close()

    def static_copy(self) -> str:
        """The stages as plain HTML, once they are compiled. A page hides it while this widget is alive."""
        try:
            self.wait()
        except KeyboardInterrupt:
            self._workbench.command(messages.Cancel())
            raise
        view = self._workbench.view
        stages = Stages(view.variant) if view.compiled else {}
        title = f"{view.variant.program.name} on {view.variant.target.name}"
        return static_copy(self._name, title, stages, str(view.error) if view.error else None)

    def _receive(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        if "query" in message:
            self.send(message | {"answer": self._workbench.documents.answer(message["query"])})
        else:
            self._workbench.command(
                messages.COMMANDS[message["command"]](**message["details"]), message["ticket"]
            )

    def _take_state(self, state: messages.State) -> None:
        if not self._opening and self._workbench.view.compiled:
            self._opening = self._workbench.first_pages()
        self._state = dict(state)

    def _take_variant(self, variant: Variant) -> None:
        known = (each for each in (self._shown, *self._given) if each.variant is variant)
        self._shown = self.exploration = next(known, None) or type(self._shown)(variant)

    @traitlets.observe("exploration")
    def _show(self, change: Any) -> None:
        if change.new is not self._shown:
            self._shown = change.new
            self._workbench.command(messages.Show(change.new.variant))
