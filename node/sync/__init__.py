"""Brings the archive and its index up to date with the sources: plan, read, store."""
