"""Temporary devices that hold a corpus. One asks the others at their boundaries, in process."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import tomlkit
from msgspec.structs import asdict

from memspace.client.api.context import Context
from memspace.client.evaluation.corpus import ROOT, Corpus, SavedNote, Script
from memspace.client.memory import Memory
from memspace.node.archive.preparing import prepare
from memspace.node.archive.writer import Writer
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.certificates import accept
from memspace.node.mesh.devices.state import MeshState
from memspace.node.sources.events import Rewound, Session
from memspace.node.system.config import Semantic
from memspace.node.system.home import Home
from memspace.origin.reach import Reach
from memspace.origin.record import Record
from memspace.origin.ref import Ref
from memspace.origin.registry import Registry

ASKER = "laptop"
PEERS = ("desk", "server")
_SINGLE = "single"
_SOURCE = "claude"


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
        devices = {name: stack.enter_context(_create(folder / name, semantic)) for name in names}

        def holders(item: Script | SavedNote) -> list[str]:
            granted = f"{item.device}/{item.project}" not in corpus.ungranted
            return [item.device, _SINGLE] if granted else [item.device]

        for name, memory in devices.items():
            _archive(memory.history, [s for s in corpus.sessions if name in holders(s)])
        for note in corpus.notes:
            for name in holders(note):
                _save(devices[name], note)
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


def _create(folder: Path, semantic: Semantic | None) -> Memory:
    home = Home(folder)
    home.create()
    if semantic:
        chosen = {key: value for key, value in asdict(semantic).items() if value is not None}
        home.config.write_text(tomlkit.dumps({"semantic": chosen}), "utf-8")
    memory = Memory(folder, cwd=ROOT)
    memory.devices.set_name(folder.name)
    return memory


def _save(memory: Memory, note: SavedNote) -> None:
    author = memory.varied(cwd=f"{ROOT}/{note.project}", agent=note.author == "agent")
    author.notes.save(note.key, note.text, kind=note.kind)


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
