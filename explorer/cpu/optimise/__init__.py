"""The passes that the `fast` preset adds. Each can be off, and the result is still right."""
