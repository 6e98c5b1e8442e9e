"""The CPU backend for Triton, usable without the explorer."""

# Importing Triton imports `compiler` and `driver`, and must not find either half loaded.
import triton  # noqa: F401
