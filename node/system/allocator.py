"""The C library's memory allocator."""

import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def release_freed_memory() -> None:
    """Gives it back to the system, which glibc does not do by itself."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # musl has no such call
            import ctypes

            libc = ctypes.CDLL(None)
            # Left to itself, it raises both, and each thread's heap then keeps up to 64 MB.
            libc.mallopt(_TRIM_THRESHOLD, 2**21)
            libc.mallopt(_MMAP_THRESHOLD, 2**22)
            libc.malloc_trim(ctypes.c_size_t(0))
