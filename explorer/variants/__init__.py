"""The state behind an exploration: where it starts from, its changes, and its saved file."""
