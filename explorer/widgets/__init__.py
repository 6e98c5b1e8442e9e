"""The widget and the offline page: their Python side. The JavaScript is in the top-level `widgets/`."""
