"""Whether a command failed, with which error, and what ended it. Pure functions of parts.

Patterns that only some commands need stay strings, so that importing compiles none of them.
"""
