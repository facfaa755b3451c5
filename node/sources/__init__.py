"""One module or package per tool, which turns its files into events.

`catalog` and `plugins` say which sources there are, `source` what each provides, and `events` what
it yields; `pieces` joins a turn that is told in parts. `kit/` and `common/` hold what the
parsers share.
"""
