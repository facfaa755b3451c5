"""What failed in the hooked shell that asks, which may be earlier on the line that is running."""

import re
import shutil
from collections.abc import Iterator
from typing import Literal, NamedTuple

from memspace.node.archive.preparing import identity_of
from memspace.node.archive.reader import EACH_VISIBLE, Reader
from memspace.node.recall.fixes import Run, failed_runs
from memspace.origin.failures.commands import only_looks
from memspace.origin.frame import LOOKING_FOR
from memspace.origin.record import Record

_LOOKED_AT = 200
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[<>]&|&>""", re.DOTALL)
_FIX = re.compile(r"(?:\S*/)?\bmemspace(?:\.client)? +fix\b")
_JOINT = re.compile(r"\|\|(?:\s*[{(][^})]*$|\s*begin\b.*)?|&&|\|&?|[;\n]\s*(?:then|or)\b|[;\n]")
_KEYWORDS = re.compile(r"\s*(?:(?:do|then|if|not|!)\s+)*")
_ENDS_A_BLOCK = re.compile(r"\s*(?:\}|(?:done|fi|end|esac)\b)|[^(]*\)")
_OWN = re.compile(r"\s*memspace\b")


class Asked(NamedTuple):
    """What a typed line that runs `fix` asks about."""

    about: Literal["line", "input", "earlier"]
    command: str = ""


def asked_by(line: str, has_output: bool = False) -> Asked:
    """`fix` may be on the line by name, behind an alias, or inside a script."""
    bare = _QUOTED.sub(lambda found: "_" * len(found[0]), line)
    named = _FIX.search(bare)
    joints = [*_JOINT.finditer(bare, 0, named.start() if named else len(bare))]
    if not (joints or named):
        word = line.split()[0] if line.strip() else ""
        is_script = has_output or shutil.which(word)
        return Asked("line", line) if is_script and not _OWN.match(line) else Asked("earlier")
    if not joints or joints[-1][0] == "&&":
        return Asked("earlier")
    end, joint = joints[-1].start(), joints[-1][0]
    start = max(bare.rfind(separator, 0, end) for separator in ";\n") + 1
    start = 0 if _ENDS_A_BLOCK.match(bare, start, end) else start
    start = keywords.end() if (keywords := _KEYWORDS.match(bare, start)) else start
    command = line[start:end].strip()
    if joint in ("|", "|&"):
        return Asked("input", command)
    is_aside = joint in (";", "\n") and (command == "clear" or only_looks(command))
    return Asked("earlier") if is_aside or _OWN.match(command) else Asked("line", command)


def record_of(reader: Reader, line: str) -> Record | None:
    """A line is archived as it starts, unless it is hidden or excluded."""
    sql = "SELECT id FROM records WHERE identity = :identity"
    ids = [id_ for (id_,) in reader.rows(sql, identity=identity_of("terminal", line))]
    return next((record for _, record in reader.records(ids)), None)


def last_failure_in(reader: Reader, line: str) -> tuple[Record, str, str] | None:
    """The record, command and output of the last one before that line, in the same shell."""
    is_latest = True
    for id_, record in _earlier(reader, line):
        run = Run(id_, record, 1)
        is_told = any(part.kind == "command" for part in record.parts[1:])
        is_asking = _FIX.search(run.command) and not is_told
        asked = asked_by(run.command) if is_asking else Asked("earlier")
        if asked.about != "earlier" and is_latest:  # its status is that of `fix`
            return record, asked.command, run.output.partition(LOOKING_FOR)[0]
        if not _OWN.match(run.command):
            is_latest = False
            for failed in failed_runs(id_, record):
                return record, failed.command, failed.output
    return None


def _earlier(reader: Reader, line: str) -> Iterator[tuple[int, Record]]:
    rows = reader.rows(
        f"""SELECT r.id FROM sessions s CROSS JOIN records r ON r.session = s.key
            WHERE s.source = 'terminal' AND s.id GLOB :shell AND r.identity != :running
              AND {EACH_VISIBLE} ORDER BY r.time DESC, r.id DESC LIMIT {_LOOKED_AT}""",
        shell=f"{line.rpartition('-')[0]}-*",
        running=identity_of("terminal", line),
    )
    return reader.records([id_ for (id_,) in rows], titled=False)
