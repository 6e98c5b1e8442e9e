"""What the subcommands share."""

from __future__ import annotations


class CommandError(Exception):
    """A command cannot do what was asked. The message is for the user, and is shown with no traceback."""
