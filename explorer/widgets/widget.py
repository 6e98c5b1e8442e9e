"""The widget: carries a workbench's state to the page, and the page's clicks and questions back."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anywidget
import traitlets

from explorer.render import assets
from explorer.render.page import static_copy
from explorer.variants.opened import Unread
from explorer.variants.variant import Stages, Variant
from explorer.widgets import messages
from explorer.widgets.cells import running_cell
from explorer.widgets.drawer import explain
from explorer.widgets.workbench import Workbench

if TYPE_CHECKING:
    from explorer.exploration import Exploration

_LAST_CLICKS = 2.0  # Seconds for a closed widget to take up the clicks that it was sent.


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
    _layout = traitlets.Dict().tag(sync=True)  # The page's own: its tabs, drafts and so on.

    def __init__(
        self,
        exploration: Exploration,
        *others: Exploration,
        notes: Sequence[str] = (),
        _earlier: ExplorerWidget | None = None,
        _opens_on: Exploration | None = None,
        **kwargs: Any,
    ):
        if not all(isinstance(getattr(each, "variant", None), Variant) for each in (exploration, *others)):
            raise TypeError("ExplorerWidget shows an Exploration, such as explore(kernel)[grid](arguments).")
        self._shown, self._given, self._cell = exploration, [exploration, *others], running_cell()
        if self._cell:
            for each in self._given:
                if not isinstance(each.variant, Unread):
                    self._cell.variable_for(each)  # Now, so that pasted code also works under Run All.
        launches = [each.variant for each in self._given]
        self._workbench = Workbench(launches, notes, self._take_state, self._take_variant, self._write_code)
        layout = {}
        if _earlier:
            _earlier.wait(_LAST_CLICKS)
            layout = _earlier._layout if self._workbench.carry_on_from(_earlier._workbench) else {}
        if _opens_on:
            self._workbench.open_on(self._given.index(_opens_on))
        self._shown, self._has_opened = self._exploration_of(self._workbench.view.variant), False
        super().__init__(
            exploration=self._shown,
            _name=uuid.uuid4().hex,
            _state=self._workbench.state(),
            _opening=self._workbench.first_pages(()),
            _layout=layout,
            **kwargs,
        )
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
        self.send_state(["_state", "_opening"])  # From the cell's own thread, which Colab listens to.
        view, count = self._workbench.view, len(self._given)
        stages = Stages(view.variant) if view.compiled else {}
        launch = f"Launch {self._workbench.launch_number} of {count}: " * (count > 1)
        title = f"{launch}{view.variant.label} on {view.variant.summary}"
        return static_copy(self._name, title, stages, str(view.error) if view.error else None)

    def _receive(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        if "layout" in message:
            self._layout = message["layout"]
        elif "query" in message:
            self.send(message | self._answer(message["query"]))
        else:
            self._workbench.command(
                messages.COMMANDS[message["command"]](**message["details"]), message["ticket"]
            )

    def _answer(self, query: str) -> dict[str, Any]:
        workbench = self._workbench
        try:
            return {"answer": workbench.state() if query == "state" else workbench.documents.answer(query)}
        except Exception as error:  # The page would wait for ever.
            return {"error": explain(error)}

    def _take_state(self, state: messages.State) -> None:
        if not self._has_opened and self._workbench.view.compiled:
            self._has_opened, panes = True, self._layout.get("panes", ())
            self._opening = self._workbench.first_pages(pane["choice"]["stage"] for pane in panes)
        self._state = dict(state)

    def _exploration_of(self, variant: Variant) -> Exploration:
        known = (each for each in (self._shown, *self._given) if each.variant is variant)
        return next(known, None) or type(self._shown)(variant)

    def _take_variant(self, variant: Variant) -> None:
        self._shown = self.exploration = self._exploration_of(variant)

    def _write_code(self, variant: Variant) -> str:
        return self._cell.code_for(self._exploration_of(variant)) if self._cell else variant.as_code()

    @traitlets.observe("exploration")
    def _show(self, change: Any) -> None:
        if change.new is not self._shown:
            self._shown = change.new
            self._workbench.command(messages.Show(change.new.variant))
            self.send({"query": "state", "answer": self._workbench.state()})  # So that the page asks on.
