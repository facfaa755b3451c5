"""Answering peers: the server, the boundary that every call passes, and the methods behind it."""
