"""Every use of Triton's internals, and every patch to it. Others import only Triton's language."""

# Importing Triton imports our backend, which must not find a module of this package half loaded.
import triton  # noqa: F401
