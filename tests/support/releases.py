"""What a release stored and said, kept in tests/compatibility/ for every later one to read.

To freeze a release: `cd tests && python -m support.releases v2`, then the same with
`compatibility.choices`. Never change an older folder.
"""

import io
import json
import os
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import zstandard

from memspace.client import Memory, as_json, backups
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.server.methods import Preview
from support.claude import Transcript
from support.codex import Rollout
from support.nodes import Network, pair
from support.surface import surface

RELEASES = Path(__file__).parents[1] / "compatibility"
DATABASES = ("archive.db", "mesh.db")
CONFIG = """\
[redaction]
allow = ['example']

[redaction.patterns]
badge = 'badge ([0-9]{8})'

[exclude]
folders = ["/w/hidden"]
sources = ["zed"]
commands = ['^vault ']

[sources.pi]
paths = ["/w/pi"]

[decisions.markers]
"""


def install(release, state):
    state.mkdir(exist_ok=True)
    for name in DATABASES:
        (state / name).write_bytes(zstandard.decompress((release / f"{name}.zst").read_bytes()))
    (state / "config.toml").write_bytes((release / "config.toml").read_bytes())
    (state / "sets").mkdir()
    (state / "sets/starred.refs").write_bytes((release / "starred.refs").read_bytes())


def ask_everything(memory):
    """One of each question that a peer can ask."""
    answer = memory.search("deploy refused")
    results = [memory.origins(), answer, memory.sessions(), memory.show(answer.hits[0].ref.at())]
    return [*results, memory.usage().total.input, memory.notes.list(all_projects=True)]


def own_boundary(memory):
    state = MeshState(memory.home)
    return state, Preview(state, memory.history, state.peers.named("laptop"))


def _live(desk, laptop):
    (desk.home.path / "config.toml").write_text(CONFIG)
    session = Transcript(desk.folder, "s1", cwd="/w/orders").title("the deploy")
    session.prompt("Use Postgres instead of MySQL. Then deploy, with badge 12345678")
    session.command("make deploy", "connection refused", 2).edit("/w/orders/db.py", "5432", "6432")
    session.command("make deploy", "ok").reply("部署好了")
    session.prompt("regretted").reply("no").prompt("undone").reply("no").rewind().prompt("again")
    session.save()
    Rollout(desk.folder, "s2", "/w/diary").prompt("deploy my feelings").reply("noted").save()
    pair(desk.serve(), laptop)
    desk.devices.share("laptop", ["orders", "global"], copy=True)
    with desk.here(), Memory(cwd="/w/orders") as memory:
        memory.privacy.set_private("diary")
        memory.privacy.forget(memory.search("regretted").hits[0].ref)
        memory.notes.save("editor", "vim", everywhere=True)
        memory.notes.save("editor", "helix", everywhere=True)
        memory.sets.star(memory.search("refused").hits[0].ref)
    desk.stop()


def _record_calls(memory):
    calls, stream = [], Preview.stream

    def recording(boundary, method, request, deadline):
        replies = list(stream(boundary, method, request, deadline))
        calls.append([method.name, request.hex(), [reply.hex() for reply in replies]])
        yield from replies

    with mock.patch.object(Preview, "stream", recording):
        ask_everything(memory.seen_by("laptop"))
    return calls


def freeze_backup(release, scratch):
    """Of a home that has never needed a key, since none may be committed."""
    state, whole, packed = scratch / "backed-up", scratch / "backup", io.BytesIO()
    install(release, state)
    with Memory(state, agent=True) as memory:
        memory.context.audit_reading("Fetch", list(memory.export()))
    backups.backup(whole, home=state)
    with tarfile.open(whole) as old, tarfile.open(fileobj=packed, mode="w") as new:
        assert "identity.pem" not in old.getnames()
        for member in old:
            member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
            new.addfile(member, old.extractfile(member))
    (release / "backup.zst").write_bytes(zstandard.compress(packed.getvalue(), 19))


def freeze(release, scratch):
    release.mkdir(exist_ok=True)
    with Network(scratch) as network:
        desk = network.machine("desk")
        _live(desk, network.machine("laptop"))
    for name in DATABASES:
        with closing(sqlite3.connect(desk.home.path / name, isolation_level=None)) as database:
            if name == "archive.db":
                database.execute("DELETE FROM files")  # they name this machine's folders
            database.execute("VACUUM")
        (release / f"{name}.zst").write_bytes(
            zstandard.compress((desk.home.path / name).read_bytes(), 19)
        )
    (release / "config.toml").write_text(CONFIG)
    (release / "starred.refs").write_bytes((desk.home.path / "sets/starred.refs").read_bytes())

    os.environ.update(HOME=str(scratch), MEMSPACE_HOME=str(scratch / "state"))
    os.chdir(scratch)
    freeze_backup(release, scratch)
    install(release, scratch / "state")
    with Memory() as memory:
        records = "".join(f"{as_json(record)}\n" for record in memory.export(raw=True))
        (release / "records.jsonl").write_text(records, "utf-8")
        (release / "calls.json").write_text(json.dumps(_record_calls(memory), indent=1))
        (release / "surface.txt").write_text("".join(f"{n}\n" for n in sorted(surface(memory))))


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, PATH=os.environ["PATH"], clear=True),
    ):
        freeze(RELEASES / sys.argv[1], Path(folder))
