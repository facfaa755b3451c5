"""Answers coding agents' hooks."""
