"""See, change and teach what the Triton compiler does."""
