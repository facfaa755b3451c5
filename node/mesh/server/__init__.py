"""Answering peers: the server, the door that every call passes, and the methods behind it."""
