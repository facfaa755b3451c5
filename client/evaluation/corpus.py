"""The packaged history, and the temporary devices that hold it and ask each other in process."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import tomlkit
from msgspec import Struct
from msgspec.structs import asdict

from memspace.client.api.context import Context
from memspace.client.evaluation.cases import Case, parse_cases
from memspace.client.memory import Memory
from memspace.node.archive.preparing import prepare
from memspace.node.archive.writer import Writer
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.devices.state import MeshState
from memspace.node.sources.events import Rewound, Session, Turn
from memspace.node.system.config import Semantic
from memspace.node.system.home import Home
from memspace.origin.reach import Reach
from memspace.origin.record import Author, NoteKind, Part, PartKind, Record, Status
from memspace.origin.ref import Ref
from memspace.origin.registry import Registry

PARTS = ("coding", "conversation")
ROOT = "/memspace-eval"
"""Where the corpus's projects claim to be. Nothing is read or written there."""
_MARK = re.compile(r"^(x?>|[<~$!@]) ", re.MULTILINE)
_PROSE: dict[str, PartKind] = {">": "prompt", "x>": "prompt", "<": "reply", "~": "thinking"}
_TURN_TIME = timedelta(minutes=2)
ASKER = "laptop"
PEERS = ("desk", "server")
_SINGLE = "single"
_SOURCE = "claude"


class Script(Struct, forbid_unknown_fields=True):
    device: str
    project: str
    time: datetime
    script: str
    title: str | None = None

    @property
    def id(self) -> str:
        return f"{self.project}-{self.time:%Y%m%d-%H%M}"

    def turns(self) -> list[tuple[Turn, bool]]:
        """Each with whether it was rewound."""
        told: list[tuple[Turn, bool]] = []
        _, *pieces = _MARK.split(self.script)
        for mark, text in zip(pieces[::2], pieces[1::2], strict=True):
            if _PROSE.get(mark) == "prompt":
                key, time = f"{self.id}/{len(told)}", self.time + len(told) * _TURN_TIME
                turn = Turn(session_id=self.id, key=key, parts=[], time=time)
                told.append((turn, mark == "x>"))
            told[-1][0].parts.extend(_parts(mark, text.strip()))
        return told


class SavedNote(Struct, forbid_unknown_fields=True):
    device: str
    project: str
    key: str
    text: str
    kind: NoteKind = "fact"
    author: Author = "person"


class Corpus(Struct, forbid_unknown_fields=True):
    sessions: list[Script] = msgspec.field(name="session")
    notes: list[SavedNote] = msgspec.field(name="note", default_factory=list)
    """In the order in which they are saved."""
    ungranted: list[str] = []
    """Origins, as `server/payroll`, that the asking device is not granted."""


def packaged(name: str) -> str:
    return Path(__file__).with_name(f"{name}.toml").read_text("utf-8")


def load_corpus(part: str) -> Corpus:
    return msgspec.convert(tomllib.loads(packaged(part)), Corpus)


def load_cases(part: str) -> list[Case]:
    cases = parse_cases(packaged(f"{part}_queries"), part).queries
    for case in cases:
        case.folder = case.folder and f"{ROOT}/{case.folder}"
    return cases


def _parts(mark: str, text: str) -> Iterator[Part]:
    first, _, rest = text.partition("\n")
    if mark in _PROSE:
        yield Part(_PROSE[mark], text)
    elif mark == "@":
        yield Part("edit", rest, tool="Edit", path=first, status="success")
    else:
        status: Status = "failure" if mark == "!" else "success"
        yield Part("command", first, tool="Bash", status=status, exit_code=int(mark == "!"))
        if rest:
            yield Part("output", rest, tool="Bash")


class _WithPeers(Context):
    peers: Sequence[Reach] = ()

    def registry(self, raw: bool = False) -> Registry:
        return Registry([self.local(raw), *self.peers])


class Rig:
    """Three devices, and for comparison one archive of all that the asker is granted."""

    def __init__(
        self, corpus: Corpus, folder: Path, stack: ExitStack, semantic: Semantic | None = None
    ) -> None:
        """`stack` closes what is opened. With `semantic` settings, the records are embedded."""
        names = (ASKER, *PEERS, _SINGLE)
        devices = {name: stack.enter_context(create(folder / name, semantic)) for name in names}

        def holders(item: Script | SavedNote) -> list[str]:
            granted = f"{item.device}/{item.project}" not in corpus.ungranted
            return [item.device, _SINGLE] if granted else [item.device]

        for name, memory in devices.items():
            _archive(memory.history, [s for s in corpus.sessions if name in holders(s)])
        for note in corpus.notes:
            for name in holders(note):
                cwd, agent = f"{ROOT}/{note.project}", note.author == "agent"
                author = devices[name].varied(cwd=cwd, agent=agent)
                author.notes.save(note.key, note.text, kind=note.kind)
        for memory in devices.values() if semantic else ():
            memory.embed()
        self.single = devices.pop(_SINGLE)
        self._sessions: dict[str, list[Record]] = defaultdict(list)
        for record in (record for memory in devices.values() for record in memory.export()):
            self._sessions[record.ref.session].append(record)
        self.asker = devices.pop(ASKER)
        peers = [_mount(self.asker, peer, corpus.ungranted) for peer in devices.values()]
        self.asker.context = _WithPeers(**asdict(self.asker.context), peers=peers)

    def read(self, ref: Ref) -> list[Record]:
        """Past every grant, so that a hit that should not have come is known for what it is."""
        return [r for r in self._sessions[ref.session] if ref.number in (None, r.ref.number)]


def create(folder: Path, semantic: Semantic | None, sources: Mapping[str, object] = {}) -> Memory:
    """A device named after its folder, with these sections of a config."""
    home = Home(folder)
    home.create()
    chosen = {key: value for key, value in asdict(semantic or Semantic()).items() if value}
    home.config.write_text(tomlkit.dumps({"semantic": chosen, "sources": sources}), "utf-8")
    memory = Memory(folder, cwd=ROOT)
    memory.devices.set_name(folder.name)
    return memory


def _mount(asker: Memory, peer: Memory, ungranted: Sequence[str]) -> Reach:
    with closing(MeshState(asker.home)) as own, closing(MeshState(peer.home)) as state:
        friend = state.befriend(accept(own.identity.certificate.encode()), ASKER)
    names = [workspace.name for workspace in peer.history.workspaces()]
    peer.devices.share(ASKER, [n for n in names if f"{peer.devices.name}/{n}" not in ungranted])
    return peer.devices.preview(friend.fingerprint)


def _archive(history: LocalHistory, scripts: Sequence[Script]) -> None:
    with history.changing():
        writer = Writer(history)
        with writer.batch():
            for script in scripts:
                cwd, told = f"{ROOT}/{script.project}", script.turns()
                writer.describe(_SOURCE, Session(id=script.id, cwd=cwd, title=script.title))
                for turn, _ in told:
                    turn.cwd = cwd
                    writer.store(_SOURCE, prepare(_SOURCE, turn, history.redactor))
                writer.rewind(_SOURCE, Rewound([turn.key for turn, rewound in told if rewound]))
