"""A hook in the node's worker."""

import json
import os

from support import warm
from support.nodes import eventually

START = json.dumps({"session_id": "s1"}).encode()


def test_the_worker_of_the_named_home_answers_and_a_stuck_one_is_left(network):
    desk = network.machine("desk")
    desk.run("note", "save", "editor", "I use helix", "--global")
    warm.wait_for_worker(desk.start())
    flags = "hook", "--recall", "--home", str(desk.home.path)
    done = warm.piped(desk, warm.SERVED, *flags, input=START, variables={"MEMSPACE_HOME": ""})
    assert done.status == 0 and b"I use helix" in done.out
    warm.wait_for_worker(desk)
    other = f"--home={desk.folder / 'other'}"
    assert warm.piped(desk, warm.USUAL, "hook", "--recall", other, input=START) == (0, b"", b"")

    (worker,) = warm.workers_of(desk)
    os.mkfifo(desk.home.config)  # which nobody ever writes to
    try:
        assert warm.piped(desk, warm.SERVED, *flags, input=START) == (0, b"", b"")
    finally:
        os.close(os.open(desk.home.config, os.O_RDWR))
        desk.home.config.unlink()
    eventually(lambda: not worker.is_running())
