"""Lets a result draw itself in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod

from explorer.render import assets
from explorer.render.markup import Html, tag


class Drawable(ABC):
    @abstractmethod
    def html(self) -> Html:
        """Markup that relies on the explorer's styles."""

    def _repr_html_(self) -> str:
        return tag("div.tx.tx-report", tag("style", Html(assets.styles(interactive=False))), self.html())
