"""Turns an address into a gRPC channel, with TLS end to end."""
