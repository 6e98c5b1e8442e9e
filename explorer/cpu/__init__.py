"""The CPU backend for Triton. Triton imports this while it is half loaded, so it imports nothing."""
