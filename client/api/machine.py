"""What commands do on this machine beneath `Memory`: settings, files, the terminal, the node.

Each function imports what it needs, since a command calls one and must start quickly.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from memspace.node.system.address import Address, is_ssh
from memspace.node.system.home import Home
from memspace.node.system.running import listening_node, node_is_running
from memspace.node.system.text import decode

if TYPE_CHECKING:
    from memspace.client.api.decisions import LabelledDecision
    from memspace.origin.record import Record

__all__ = ["Address", "Home", "decode", "is_ssh", "listening_node"]

_REDACTED_AS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


class Parsed(NamedTuple):
    source: str
    records: list["Record"]
    skipped: dict[str, int]
    """What was not understood, by reason."""
    decisions: list["LabelledDecision"]
    """Empty unless they were asked for."""


def parse(
    path: str | os.PathLike[str],
    source: str | None = None,
    *,
    raw: bool = False,
    decisions: bool = False,
) -> Parsed:
    """The records that `import` would archive."""
    from tempfile import TemporaryDirectory

    from memspace.client.api.lessons import all_decisions
    from memspace.node.access.viewer import Owner
    from memspace.node.archive.writer import Writer
    from memspace.node.local.history import LocalHistory
    from memspace.node.local.status import skipped_by_source
    from memspace.node.sync.importing import job_for
    from memspace.node.sync.reading import FileReader
    from memspace.node.sync.run import refresh_masks
    from memspace.node.sync.storing import Storer

    job = job_for(path, source)
    # Forks, rewinds and repeated secrets are settled by an archive, so here is a spare one.
    with (
        TemporaryDirectory(prefix="memspace-parse-") as folder,
        closing(LocalHistory(Path(folder), Home().config)) as history,
    ):
        refresh_masks(history)
        outcomes = FileReader(history.exclusions(), history.redactor).read(job)
        for _ in Storer(history.db, Writer(history)).batches([(job, outcomes)]):
            pass
        reader = history.reader("", history.viewer(Owner(raw)))
        skipped = skipped_by_source(history)[job.entry.name]
        made = all_decisions(history) if decisions else []
        return Parsed(job.entry.name, list(reader.everything()), dict(skipped), made)


def redact(data: bytes) -> bytes:
    """All but the secrets comes back byte for byte, which `decode` could not promise."""
    from memspace.node.local.settings import load_settings

    _, redactor = load_settings(Home().config)
    encoding = _REDACTED_AS.get(data[:2], "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return redactor.redact(data.decode(encoding, errors)).encode(encoding, errors)


def config_problem(path: Path) -> str | None:
    from memspace.node.local.settings import load_settings
    from memspace.node.system.config import ConfigError

    try:
        load_settings(path)
    except ConfigError as error:
        return error.problem
    return None


def known_sources() -> list[str]:
    from memspace.node.sources.catalog import all_sources
    from memspace.origin import notes, record

    return [notes.SOURCE, record.DOCUMENT, *(source.name for source in all_sources())]


def plugin_problems() -> list[str]:
    from memspace.node.sources.catalog import load_plugins

    return load_plugins()[1]


def path_in(uri: str) -> str | None:
    from memspace.node.sources.common.tool_calls import path_of

    return path_of(uri)


def shell_hook(shell: str, output: bool, keys: bool) -> str:
    from memspace.node.terminal import capture

    return capture.hook_for(Home(), shell, output, keys)


def record_command(command: Sequence[str]) -> int:
    from memspace.node.terminal import capture

    return capture.run(Home(), command)


def record_pipe(command: str | None) -> None:
    from memspace.node.terminal import capture

    capture.pipe(Home(), command)


def record_shell(program: str | None, login: bool) -> int:
    from memspace.node.terminal import capture

    return capture.shell(Home(), program, login)


def synced_node(home: Home) -> Address | None:
    """Where the node listens, once it has archived what there is."""
    node = listening_node(home) if node_is_running(home) else None
    return Address(node.host, node.port) if node else None
