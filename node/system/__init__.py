"""Plumbing: the home folder, its settings, locks, databases, paths and text."""
