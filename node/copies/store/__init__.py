"""Exchanging history through a folder or a bucket, which can neither read nor forge it."""
