"""Passes over TTIR in generic form that work out, or check, which memory a kernel touches."""
