"""Lets a result draw itself in a notebook, without knowing how."""


class RichDisplay:
    """A result that `explorer.render.reports` can draw."""

    def _repr_html_(self) -> str:
        from explorer.render.reports import standalone

        return standalone(self)
