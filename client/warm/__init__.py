"""Runs a command in a process that the node keeps ready, just as it would run by itself."""
