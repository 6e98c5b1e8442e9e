"""Reads texts of IR and assembly: their rows, names, Python lines and differences."""
