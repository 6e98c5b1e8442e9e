"""The CPU backend for Triton, usable without the explorer."""

# Importing Triton imports `compiler` and `driver`, and must not find either half loaded.
import explorer.triton_adapter  # noqa: F401
