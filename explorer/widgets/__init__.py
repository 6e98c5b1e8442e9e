"""The explorer inside a notebook: the widget, the magics and the offline page."""
