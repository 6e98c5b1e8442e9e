"""The questions that can be asked of a variant: a module for each, listed in `registry`."""
