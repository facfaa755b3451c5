"""Two of my devices that share a store, and a real S3 server to be that store."""

import os
import shutil
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import pytest

from memspace.node.copies.store.backends import FolderStore
from memspace.node.copies.store.heads import Folder
from support.copies import rows_in_copy, shelf_of
from support.nodes import eventually, pair


def join(host, *others):
    """Makes them one group, in which nobody has copied anything, and leaves no node running."""

    def idle(*_):
        while True:
            yield 60

    with mock.patch("memspace.node.service.daemon.follow_peers", idle):
        host.serve()
        for other in others:
            pair(host, other, mine=True)
        host.stop()


def write(machine, text, workspace="orders"):
    machine.transcript(workspace).prompt(text).reply("Done.").save()
    machine.sync()


def held(reader, owner):
    """The titles in the copy, as a search finds them while its owner is down."""
    if not shelf_of(reader, owner).has_lease():
        return []
    hits = reader.memory.search("", origins=owner.name, limit=200).hits
    assert rows_in_copy(reader, owner, "SELECT count(*) FROM records") == [(len(hits),)]
    return sorted(hit.title for hit in hits)


def forget(machine, words):
    (hit,) = machine.memory.search(words, origins=machine.name).hits
    machine.memory.privacy.forget(hit.ref)


def folder_for(root, reader, writer):
    return root / Folder(reader.devices.fingerprint, writer.devices.fingerprint).path


@contextmanager
def counting_requests():
    made = Counter()

    def counted(name):
        real = getattr(FolderStore, name)
        return lambda *arguments: made.update([name]) or real(*arguments)

    names = ("get", "put", "delete", "list")
    with mock.patch.multiple(FolderStore, **{name: counted(name) for name in names}):
        yield made


@contextmanager
def s3_server(folder):
    """MinIO on loopback, with a bucket called `bucket`. Yields the variables that reach it."""
    if not (minio := shutil.which("minio")):
        pytest.skip("minio is not on PATH")
    (folder / "data/bucket").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user, password = os.urandom(8).hex(), os.urandom(16).hex()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]

    def is_ready():
        assert server.poll() is None
        try:
            with socket.create_connection(("127.0.0.1", port), 1) as connection:
                connection.sendall(b"GET /minio/health/cluster HTTP/1.0\r\nHost: localhost\r\n\r\n")
                return b" 200 " in connection.recv(32)
        except OSError:
            return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as server:
        try:
            eventually(is_ready)
            yield {
                "AWS_ACCESS_KEY_ID": user,
                "AWS_SECRET_ACCESS_KEY": password,
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            }
        finally:
            server.kill()
