"""Continues a session of any device here."""
