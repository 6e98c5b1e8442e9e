"""The machines that a kernel can be compiled for."""
