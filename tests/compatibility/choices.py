"""A home in which every kind of choice was made, and what each reader saw of it.

To freeze a release: `cd tests && python -m compatibility.choices v2`. It works in a mount namespace
of its own, so that the paths that it stores are nobody's. It needs only the Python API and
`support`, so an older release's can run it. No key is stored: each is worked out from a number.
"""

import io
import json
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import zstandard
from cryptography.hazmat.primitives.asymmetric import ec

from memspace.client import Memory, as_json, backups
from support.claude import Transcript
from support.nodes import Network, pair
from support.sources.gemini import Writer as GeminiSession
from support.sources.pi import Writer as PiSession

ROOT = Path("/srv")
HOME = ROOT / "machines/1-desk/home"
IN_A_NAMESPACE = [
    *("unshare", "--map-root-user", "--mount"),
    *("sh", "-c", f'mount -t tmpfs none {ROOT} && exec "$@"', "sh"),
]
DEVICES = ("desk", "laptop", "tablet", "phone", "sold")
PEERS = ("laptop", "tablet", "phone")
END, PAST = datetime(2126, 1, 1, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC)

_PACKET = """<hook_context>memspace recalls this for the project "orders".

## Facts
- "pay": "xPushed" (nas/payroll:note/k3f9a2xq7m/1, 2d ago, by the user)

Devices: desk, nas: live</hook_context>"""


def key_of(device):
    return ec.derive_private_key(DEVICES.index(device) + 1, ec.SECP256R1())


def words_in(value):
    """Each text in this home holds a word of its own, such as `xOrders`."""
    return sorted(set(re.findall(r"x[A-Z][A-Za-z]+", as_json(value))))


def view(memory):
    hits = [*memory.search(limit=200).hits, *memory.search(sources="doc", limit=200).hits]
    refs = [hit.ref.at(hit.ref.number) for hit in hits]
    return {
        "records": {str(ref): words_in(memory.show(ref).records) for ref in refs},
        "sessions": sorted(str(session.ref) for session in memory.sessions(limit=200).sessions),
        "notes": words_in(memory.notes.list(all_projects=True).notes),
        "input": memory.usage().total.input,
    }


def views(memory):
    """The agent works in no workspace."""
    return {"owner": view(memory)} | {who: view(memory.seen_by(who)) for who in ("agent", *PEERS)}


def unpack(packed, folder):
    with tarfile.open(fileobj=io.BytesIO(zstandard.decompress(packed.read_bytes()))) as tar:
        tar.extractall(folder, filter="data")


def _pack(folder, patterns, target):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
            if path.suffix == ".db":
                with closing(sqlite3.connect(path, isolation_level=None)) as database:
                    database.execute("VACUUM")
            if path.exists() and not path.name.endswith(("-wal", "-shm")):
                tar.add(path, path.relative_to(folder), recursive=False)
    target.write_bytes(zstandard.compress(packed.getvalue(), 19))


def _git(folder, *arguments):
    author = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
    subprocess.run(["git", *author, "-C", folder, *arguments], check=True, capture_output=True)


def _repository(path, remote=None):
    path.mkdir(parents=True)
    _git(path, "init", "--template=")
    _git(path, "commit", "--allow-empty", "--message", path.name)
    if remote:
        _git(path, "remote", "add", "origin", f"https://example.com/team/{remote}")


def _work(desk):
    code = HOME / "code"
    for name in ("orders", "payroll", "payroll-clone"):
        _repository(code / name, name.removesuffix("-clone"))
    for name in ("payroll/tax", "payroll/freed"):
        _repository(code / name)
    for folder in (
        *("payroll", "payroll/tax", "payroll/freed", "payroll-clone", "diary", "diary/drafts"),
        *("clients", "clients/acme", "clients/bravo", "trial", "trial/inner", "old", "new"),
    ):
        name = folder.rpartition("/")[2]
        word = f"x{name.title().replace('-', '')}"
        desk.transcript(folder, name).prompt(word).reply("Done.").save()
    desk.transcript("dropped", "dropped").title("xGoneTitle").prompt("xGoneWorkspace").save()
    desk.transcript("orders", "regret").title("xGoneTitle").prompt("xGoneSession").save()
    desk.transcript("orders", "peek").prompt("xPeek").command("cat ../payroll/x", "xSalary").save()
    Transcript(HOME, "at-home", HOME).prompt("xHome").save()
    GeminiSession(HOME, "gemini", str(code / "orders")).prompt(f"xGemini\n{_PACKET}").save()
    desk.put(".bash_history", "#1780000000\necho xShell\n#1780000060\necho xGoneCommand\n")
    desk.put("code/orders/docs/guide.md", "# Guide\n\nxGuide\n")
    desk.put("code/orders/docs/gone.md", "# Gone\n\nxGoneDocument\n")
    filler = "Some words to fill a chunk. " * 40
    desk.put("code/orders/docs/long.md", f"# A\n\nxChunk {filler}\n\n# B\n\nxGoneChunk {filler}\n")

    parent = PiSession(HOME, "parent", str(code / "orders")).prompt("xOrders").reply("Done.")
    parent.fork("fork").prompt("xFork").reply("Done.").save()
    with Memory(cwd=code / "orders") as memory:
        memory.sync()
        alias = _ref_of(memory, "xOrders")
        parent.prompt("xGoneRecord").reply("Done.").prompt("xLast").save()
        memory.sync()
        assert _ref_of(memory, "xOrders") != alias
        memory.documents.index("docs")
        memory.notes.save("port", "xOldNote")
        memory.notes.save("port", "xNote")
        memory.notes.save("editor", "xGlobalNote", everywhere=True)
    with Memory(cwd=code / "payroll") as memory:
        memory.notes.save("rate", "xPrivateNote")
    return str(alias)


def _ref_of(memory, word):
    (hit,) = memory.search(regex=rf"{word}\b").hits
    return hit.ref.at(hit.ref.number)


def _choose(memory):
    privacy, devices = memory.privacy, memory.devices
    privacy.set_private("payroll")
    privacy.set_private("freed", False)
    privacy.set_private("diary")
    memory.workspaces.merge("old", "new")
    records = [_ref_of(memory, f"xGone{kind}") for kind in ("Record", "Chunk", "Command")]
    sessions = [_ref_of(memory, f"xGone{kind}").at() for kind in ("Session", "Document")]
    privacy.forget(*records, *sessions, "dropped")
    devices.share_all("laptop", excepting=["clients"], copy=True, docs=True, expires=END)
    devices.share("laptop", ["acme"], copy=True)
    devices.share("tablet", ["orders", "payroll-clone"])
    devices.share("tablet", ["new"], expires=PAST)
    devices.share_all("phone")
    devices.share("phone", ["trial"], expires=PAST)
    devices.share_all("sold")
    devices.remove("sold")


def freeze(target):
    target.mkdir()
    with Network(ROOT) as network:
        desk, laptop, *others = machines = [network.machine(name) for name in DEVICES]
        for machine in machines:
            with mock.patch.object(ec, "generate_private_key", return_value=key_of(machine.name)):
                assert machine.devices.fingerprint
        os.environ.clear()
        os.environ.update(desk.environment, PATH=os.defpath)
        os.chdir(ROOT)
        alias = _work(desk)
        desk.serve()
        for machine in (laptop, *others):
            pair(desk, machine)
        with Memory() as memory:
            _choose(memory)
        with laptop.here(), Memory() as memory:
            memory.pull()
            desk.stop()
            copy = view(memory)
        for machine in machines[1:]:
            machine.close()
        with Memory() as memory:
            seen = {
                "views": views(memory),
                "copy": copy,
                "alias": alias,
                "records": json.loads(as_json(list(memory.export(raw=True)))),
                "shares": json.loads(as_json(memory.devices.shares())),
                "certificates": {m.name: _certificate(m) for m in (desk, laptop)},
            }
    backups.backup(ROOT / "backup")
    with tarfile.open(ROOT / "backup") as tar:
        keyless = [member for member in tar if member.name != "identity.pem"]
        tar.extractall(ROOT / "keyless", keyless, filter="data")
    _pack(ROOT / "keyless", ["**/*"], target / "backup.zst")
    _pack(desk.home.path, ["*.db", "index/**/*"], target / "desk.zst")
    _pack(laptop.home.path, ["mesh.db", "copies/*/**/*"], target / "laptop.zst")
    _pack(HOME, ["**/*"], target / "home.zst")
    (target / "seen.json.zst").write_bytes(zstandard.compress(json.dumps(seen).encode(), 19))


def _certificate(machine):
    text = (machine.home.path / "identity.pem").read_text()
    return text[text.index("-----BEGIN CERTIFICATE") :]


if __name__ == "__main__":
    if os.path.ismount(ROOT) and not any(ROOT.iterdir()) and sys.argv[2:] == ["--inside"]:
        freeze(Path(__file__).parent / sys.argv[1] / "choices")
    else:
        sys.exit(subprocess.call([*IN_A_NAMESPACE, *sys.orig_argv, "--inside"]))
