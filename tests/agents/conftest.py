"""Real agents on the machines of `support.nodes`, whose nodes share the rig's loopback.

laptop = network.machine("laptop")
laptop.run("mcp", "install", "codex", "--hook")
run = agent(laptop, "codex", "Build it.", [{"run": "make"}, {"say": "Done."}])
assert "make: " in run.sent(1)
"""

import subprocess
import sys
from pathlib import Path

import pytest
from agents import rig

ALLOWING = {
    "claude": ["--allowedTools", "Bash"],
    "codex": ["--dangerously-bypass-hook-trust"],
    "gemini": ["--yolo"],
}
"""What lets each run commands and hooks with nobody there to approve them."""


@pytest.fixture(autouse=True)
def only_loopback():
    if not rig.is_inside():
        pytest.skip("the real agents run only under `make agents`")


@pytest.fixture
def agent():
    def turn(machine, host, prompt, steps=(), *, project="orders", allow=True, args=(), **options):
        """One turn in `~/code/PROJECT`, which is made a repository. `args` go to the CLI."""
        folder = machine.folder / "code" / project
        if not (folder / ".git").exists():
            subprocess.run(["git", "init", "--quiet", folder], check=True)
        run = rig.run(
            host,
            prompt,
            steps,
            home=machine.folder,
            cwd=folder,
            path=f"{machine.programs}:{Path(sys.executable).parent}",
            args=[*(ALLOWING[host] if allow else ()), *args],
            env={"MEMSPACE_HOME": str(machine.home.path)},
            **options,
        )
        assert run.code == 0, run.stdout + run.stderr
        return run

    return turn
