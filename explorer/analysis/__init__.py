"""Questions asked of traces: what changed, where a line came from, which pass is to blame."""
