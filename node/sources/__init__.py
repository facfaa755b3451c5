"""One module or package per tool, which turns its files into events.

`catalog` and `plugins` say which sources there are, `source` what each provides, and `events` what
it yields. `kit/` and `common/` hold what the parsers share.
"""
