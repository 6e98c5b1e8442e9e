"""The one error of loading and running a kernel."""


class KernelError(RuntimeError):
    """The code cannot be loaded, or a program stopped: a failed assertion, a bad access or a race."""
