"""Every use of Triton's internals, and every patch to it. No other package imports Triton."""

# Importing Triton imports our backend, which must not find a module of this package half loaded.
import triton  # noqa: F401
