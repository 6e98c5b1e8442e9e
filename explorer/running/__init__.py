"""Runs passes and kernels in a worker process, on guarded copies of arrays, and checks the result."""

from explorer.running.jobs import Cancelled, Job, Progress

__all__ = ["Cancelled", "Job", "Progress"]
