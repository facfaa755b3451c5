"""The `memspace` command, which is also `python -m memspace.client`."""

import os
import sys

from memspace.client.warm.front import hand_over


def main() -> None:
    outcome = hand_over(sys.argv[1:])
    if outcome and not outcome[1]:
        os._exit(outcome[0])  # nothing is open, and an orderly exit takes as long as a search
    from memspace.client.cli import main as command

    if outcome:
        command.finish(*outcome)
    command.main()


if __name__ == "__main__":
    main()
