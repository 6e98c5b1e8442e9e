"""From a kernel and its arguments to TTIR."""
