"""The index."""

SHOWS = [r"cpu .* yes"]
EXERCISES = []
