"""Hooks a shell, says how its hook stands, and takes the hook out."""

from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from memspace.client.hosts import files
from memspace.client.hosts.settings import Unusable
from memspace.client.setup import scripts, startup_files
from memspace.client.setup.journal import Block, read_journal, recorded, strike
from memspace.client.setup.step import Step
from memspace.node.system.home import Home


class Hook(NamedTuple):
    state: Literal["installed", "by_hand", "outdated", "broken", "elsewhere", "missing"]
    """`broken` records nothing. `elsewhere` is a block that does not load this home's script."""
    path: Path


def hook_of(home: Home, shell: str) -> Hook:
    path = startup_files.startup_file(shell)
    found = startup_files.find_block(path, files.read(path))
    if found is None:
        by_hand = startup_files.hooked_by_hand(shell)
        return Hook("by_hand", by_hand) if by_hand else Hook("missing", path)
    loading = startup_files.block_for(home, shell).splitlines()[-2]
    if loading not in found[0].splitlines():
        return Hook("elsewhere", path)
    written = files.read(scripts.script_path(home, shell))
    if written is None or not scripts.spool_folder(home).is_dir():
        return Hook("broken", path)
    wanted = scripts.script(home, shell)
    same_program = written.split(b"\n")[:3] == wanted.split(b"\n")[:3]
    return Hook(
        "installed" if written == wanted else "outdated" if same_program else "broken", path
    )


def shell_step(home: Home, shell: str) -> Step:
    step = partial(Step, "shells", shell, shell)
    state, path = hook_of(home, shell)
    if state in ("installed", "by_hand"):
        return step("in_place")
    if state == "elsewhere":
        problem = (
            f"The block in {path} was edited, or is for another MEMSPACE_HOME. "
            "To record into this one, delete the block and run this again."
        )
        return step("unavailable", problem=problem)
    change = f"Record commands and complete with Tab, by a block in {path}"
    if state != "missing":
        change = f"Write {scripts.script_path(home, shell)} anew"
    advice = "Open a new terminal to start recording. A leading space keeps a command out."
    return step("planned", [change], [advice], action=partial(_install, home, shell, path))


def undo_step(home: Home, shell: str, blocks: list[Block]) -> Step:
    changes = [f"Remove the block from {block.path}" for block in blocks]
    changes = changes or [f"Remove {scripts.script_path(home, shell)}"]
    advice = ["Close open terminals: they go on recording until then."]
    return Step(
        "shells", shell, shell, "planned", changes, advice, None, partial(_undo, home, shell)
    )


def _install(home: Home, shell: str, path: Path) -> None:
    home.create()
    journal, data = read_journal(home), files.read(path)
    blocks = journal.shells.setdefault(shell, [])
    gap, needed = startup_files.gap_after(data), not startup_files.find_block(path, data)
    if needed:
        blocks[:] = [block for block in blocks if block.path != str(path)]
        blocks.append(Block(str(path), data is None, gap))
    journal.expect_folders([path, scripts.script_path(home, shell)])
    with recorded(home, journal):
        if needed:
            _write(path, (data or b"") + b"\n" * gap + startup_files.block_for(home, shell))
        scripts.write_script(home, shell)


def _undo(home: Home, shell: str) -> None:
    journal = read_journal(home)
    for block in journal.shells.pop(shell, []):
        path = Path(block.path)
        if found := startup_files.find_block(path, files.read(path)):
            rest = startup_files.without_block(found, block.gap)
            only_ours = block.new_file and not rest and not files.is_linked(path)
            _write(path, None if only_ours else rest)
    scripts.script_path(home, shell).unlink(missing_ok=True)
    strike(home, journal)


def _write(path: Path, data: bytes | None) -> None:
    try:
        files.write(path, data)
    except OSError as error:
        raise Unusable(path, (error.strerror or "it cannot be written").lower()) from None
