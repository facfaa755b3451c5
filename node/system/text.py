"""Bytes into text, however a person or a program saved it."""


def decode(data: bytes) -> str:
    """UTF-8, Windows-1252, or whatever a byte-order mark names. The first call is slow."""
    import logging

    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
