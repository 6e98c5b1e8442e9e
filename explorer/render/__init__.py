"""Data in, HTML or text out: highlighted rows, reports, charts and the offline page."""
