"""The C library's memory allocator."""

import sys
from contextlib import suppress


def release_freed_memory() -> None:
    """Gives it back to the system, which glibc does not do by itself."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # musl has no such call
            import ctypes

            ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
