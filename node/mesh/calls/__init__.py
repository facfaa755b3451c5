"""Asking peers: a mount for each, over a channel pinned to its key."""
