"""The `memspace` command, which is also `python -m memspace.client`."""

import _thread
import os
import sys
import time

from memspace.client.warm.front import hand_over

_START_SECONDS, _PUSH_SECONDS = 5.0, 4.0
"""Under the time after which a host would report the hook as failed."""


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        _hook(sys.argv[1:])
    if sys.argv[1:3] == ["history", "--pick"] and not any(w[:2] == "--" for w in sys.argv[3:]):
        from memspace.client.picker import pick

        words, sys.argv[2:] = sys.argv[3:], ["--serve"]
        os._exit(pick(words, serve=main))
    outcome = hand_over(sys.argv[1:])
    if outcome and not outcome[1]:
        os._exit(outcome[0])  # nothing is open, and an orderly exit takes as long as a search
    from memspace.client.cli import main as command

    if outcome:
        command.finish(*outcome)
    command.main()


def _hook(arguments: list[str]) -> None:
    """An agent waits for it, and takes any other status for a veto. So it ends with 0, in time."""

    def end_in_time() -> None:
        time.sleep(_START_SECONDS if "--recall" in arguments else _PUSH_SECONDS)
        os._exit(0)

    try:
        _thread.start_new_thread(end_in_time, ())
        for word, following in zip(arguments, [*arguments[1:], ""], strict=True):
            flag, _, home = word.partition("=")
            if flag == "--home":  # only that home's worker may answer
                os.environ["MEMSPACE_HOME"] = home or following
        if hand_over(arguments) is None:
            from memspace.client.cli.caller import Caller
            from memspace.client.cli.main import run

            run(arguments, Caller())
    finally:
        os._exit(0)  # an orderly exit would wait for whatever is stuck


if __name__ == "__main__":
    main()
