"""Ctrl-R in bash through a pty, with a node running, beside fzf on the same commands.

`python -m benchmarks.picker FOLDER [COUNT]` keeps the archive in FOLDER, for the next run.
"""

import shutil
import sys
import time
from pathlib import Path

from benchmarks.commands import COMMANDS, STARTS, archived, silent_peer, spread
from benchmarks.harness import Bench, Device, Figures, wait_for
from memspace.node.system.handover import SOCKETS

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.shells import Shell, init_line

_TYPED = ("dock pru", "git reb main", "kubectl logs api", "pytest -k retry", "ssh prod")
_OURS = init_line("bash", "--keys") + "\nunset HISTFILE"
_FZF = """bind -x '"\\C-r": fzf --exact --tiebreak=index <~/commands >/dev/null'; unset HISTFILE"""
_PAUSE_SECONDS = 0.15


def measure(bench: Bench) -> Figures:
    return measure_in(bench.folder / "commands", COMMANDS)


def measure_in(folder: Path, size: int) -> Figures:
    desk, lines = archived(folder, size)
    (desk.home / "commands").write_text("\n".join(distinct := dict.fromkeys(reversed(lines))))
    figures = {"commands, and distinct ones": f"{size:,}, {len(distinct):,}"}
    with desk.node():
        figures |= _ours("alone", desk)
        with silent_peer(desk, folder):
            figures |= _ours("a silent peer", desk)
    if shutil.which("fzf"):
        figures |= _fzf(desk, len(distinct))
    return figures


def _ours(setting: str, desk: Device) -> Figures:
    """The `>` before the query is cyan once the rows answer it."""
    wait_for((desk.state / SOCKETS[0]).exists)
    desk.run("history", "--json")
    time.sleep(2)  # for the worker's next look at the archive
    first, keys = [], []
    with Shell("bash", desk.home, _OURS, environment=desk.environment) as shell:
        for text in (_TYPED * STARTS)[:STARTS]:
            first.append(_until(shell, "\x12", "▌", r"\?25h"))
            for end in range(1, len(text) + 1):
                answered = rf"36m> \x1b\[m\x1b\[1m{text[:end]}\x1b\[m"
                keys.append(_until(shell, text[end - 1], answered, r"\?25h"))
            _until(shell, "\x03", r"\?1049l")
    return {f"{setting}: Ctrl-R to rows": spread(first), f"{setting}: a key to rows": spread(keys)}


def _fzf(desk: Device, size: int) -> Figures:
    """Its count of matches tells that it has read, or filtered, the whole list."""
    first, whole, keys = [], [], []
    distinct = (desk.home / "commands").read_text().lower().split("\n")
    with Shell("bash", desk.home, _FZF, environment=desk.environment) as shell:
        for text in _TYPED:
            started = time.perf_counter()
            shell.send("\x12")
            shell.expect(r"git |ls|cd |make |vim |ssh |curl |docker |pytest |kubectl ")
            first.append(time.perf_counter() - started)
            shell.expect(f"{size}/{size}")
            whole.append(time.perf_counter() - started)
            left = distinct
            for end in range(1, len(text) + 1):
                before, last = len(left), text[:end].split()[-1]
                left = [line for line in left if last in line]
                if len(left) == before:  # nothing on its screen would tell
                    _until(shell, text[end - 1])
                else:
                    keys.append(_until(shell, text[end - 1], f"{len(left)}/{size}"))
            _until(shell, "\x03", r"\?1049l")
    return {
        "fzf: Ctrl-R to rows": spread(first),
        "fzf: Ctrl-R to the whole list": spread(whole),
        "fzf: a key to rows": spread(keys),
    }


def _until(shell: Shell, key: str, *shown: str) -> float:
    started = time.perf_counter()
    shell.send(key)
    for pattern in shown:
        shell.expect(pattern)
    seconds = time.perf_counter() - started
    time.sleep(_PAUSE_SECONDS)
    return seconds


if __name__ == "__main__":
    measured = measure_in(Path(sys.argv[1]).resolve(), int((*sys.argv, COMMANDS)[2]))
    print(*(f"| {label} | {figure} |" for label, figure in measured.items()), sep="\n")
