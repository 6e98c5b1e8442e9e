"""`triton.language.extra.libdevice` for the CPU."""
