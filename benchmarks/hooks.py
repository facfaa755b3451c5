"""What an agent waits for a hook: whole processes, each run in turn with `python -c pass`.

One machine holds the history and a fix. Another reads it live, and then from an offline copy.
"""

import json
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from random import Random
from statistics import median

from benchmarks.harness import MEMSPACE, Bench, Device, Figures, milliseconds, wait_for
from benchmarks.history import Author, Call, Turn, claude_lines
from benchmarks.mesh import deal, named_device, pair, share
from memspace.node.system.handover import SOCKETS

RUNS, COLD_RUNS = 41, 5
PROJECT = "/home/dev/code/orders"
KNOWN = "ModuleNotFoundError: No module named 'tidetable'"
UNKNOWN = "error[E0502]: cannot borrow `oars` as mutable because it is also borrowed as immutable"
PYTHON, PUSHED = "python -c pass", "a known error, pushed"


def measure(bench: Bench) -> Figures:
    (desk,) = deal(bench, 1, "hooks")
    laptop = named_device(bench.folder / "hooks-laptop")
    _plant_fix(desk)
    prompts = bench.truth["queries"]
    figures = _timed("no node", desk, prompts, COLD_RUNS)
    with desk.node():
        figures |= _served("own history", desk, prompts)
        pair(desk, laptop)
        with laptop.node():
            figures |= _served("a live device", laptop, prompts)
        share(desk, copy=True)
        laptop.run("pull")
        with laptop.node():
            return figures | _served("an offline copy", laptop, prompts)


def _plant_fix(device: Device) -> None:
    calls = [Call("pytest", KNOWN, 1), Call("pip install tidetable", "Successfully installed", 0)]
    turn = Turn("run the tests", [*calls, Call("pytest", "4 passed in 0.1s", 0)], "They pass.")
    lines = claude_lines(Author(1), "fixed", PROJECT, datetime.now(UTC), [turn])
    path = device.home / ".claude/projects/orders/fixed.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    device.run("sync")


def _served(setting: str, device: Device, prompts: list[str]) -> Figures:
    wait_for((device.state / SOCKETS[0]).exists)
    return _timed(setting, device, prompts, RUNS)


def _timed(setting: str, device: Device, prompts: list[str], runs: int) -> Figures:
    seconds = defaultdict(list)
    hook = [MEMSPACE, "hook", "--push", "--for", "claude"]
    for prompt in prompts[:runs]:
        events = [(PYTHON, {}), *_events(prompt).items()]
        Random(prompt).shuffle(events)
        for label, event in events:
            command = [sys.executable, "-c", "pass"] if label == PYTHON else hook
            told = json.dumps(event | {"session_id": str(uuid.uuid4()), "cwd": PROJECT}).encode()
            started = time.perf_counter()
            printed = subprocess.check_output(command, input=told, env=device.environment)
            seconds[label].append(time.perf_counter() - started)
            if "prompt" not in event and bool(printed) != (label == PUSHED):
                raise RuntimeError(f"With {setting}, {label} printed {printed!r}.")
    python = median(seconds[PYTHON])
    return {
        f"{setting}: {label}": f"{milliseconds(taken)} ({taken / python:.2f}×)"
        for label in (PYTHON, *_events(""))
        if (taken := median(seconds[label]))
    }


def _events(prompt: str) -> dict[str, dict[str, object]]:
    def ran(name: str, command: str, **outcome: object) -> dict[str, object]:
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return {"hook_event_name": name, **call, **outcome}

    passed = {"stdout": "tests/test_tide.py ....\n" * 19 + "76 passed in 1.2s", "stderr": ""}
    return {
        "a command that passed": ran("PostToolUse", "pytest | tail -20", tool_response=passed),
        "an unknown error": ran(
            "PostToolUseFailure", "cargo build", error=f"Exit code 1\n{UNKNOWN}"
        ),
        PUSHED: ran("PostToolUseFailure", "pytest", error=f"Exit code 1\n{KNOWN}"),
        "a prompt": {"hook_event_name": "UserPromptSubmit", "prompt": f"please look at {prompt}"},
    }
