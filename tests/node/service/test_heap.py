import platform

import psutil
import pytest

from memspace.node.service import daemon


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc can be trimmed")
def test_memory_freed_between_what_is_kept_goes_back_to_the_system():
    blocks = [b"x" * 50_000 for _ in range(800)]
    del blocks[1::2]
    before = psutil.Process().memory_info().rss
    list(daemon.trim())
    assert before - psutil.Process().memory_info().rss > 10_000_000
