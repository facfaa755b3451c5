"""`pull` and `push` on a host that has MEMSPACE_TOKEN."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from memspace.client.api.copies import Pulled, PullReport
from memspace.client.api.store import Pushed, PushReport, StoreStatus
from memspace.client.text import count
from memspace.node.copies.folder import CopyFolder
from memspace.node.copies.store.backends import StoreDown
from memspace.node.copies.store.token_host import TokenHost
from memspace.node.copies.store.token_text import TokenSecret, parse_token
from memspace.node.local.history import LocalHistory
from memspace.node.mesh.devices.state import MeshState
from memspace.node.system.home import Home


def given_token() -> str:
    """A CI service sets a secret that it withholds to nothing."""
    return os.environ.get("MEMSPACE_TOKEN", "").strip()


def pull(home: Home, history: LocalHistory, token: str) -> PullReport:
    """A store that is down is no error, so that the job goes on without what it would recall."""
    secret = parse_token(token)
    status = StoreStatus(url=secret.store)
    try:
        with _as_host(home, history, secret) as host:
            host.learn()
            pulled = host.pull()
    except StoreDown as error:
        status.problem = str(error)
        return PullReport([], status)
    if pulled is None:
        status.problem = (
            "The device that made this token was removed, or only relays: it shares nothing."
        )
        return PullReport([], status)
    creator, replay = pulled
    report = Pulled(name=creator.name, state="store", from_store=True)
    report.received, report.dropped = replay.received, replay.dropped
    if lease := CopyFolder(home, creator.fingerprint).drop_expired():
        report.origins = len(lease.in_force())
        report.finished, report.as_of = lease.finished, lease.as_of
    return PullReport([report], status)


def push(home: Home, history: LocalHistory, token: str, older: bool) -> PushReport:
    secret = parse_token(token)
    with _as_host(home, history, secret) as host:
        host.allow_push(older)
        members = host.learn()
        written = {member.name: host.push(member) for member in members}
    devices = [Pushed(name=name, records=x.records, bytes=x.size) for name, x in written.items()]
    report = PushReport(devices, StoreStatus(url=secret.store))
    sharing, now = history.sharing(), datetime.now(UTC)
    sent = {id_ for member in members for id_ in sharing.readable(member.fingerprint, now)}
    if unsent := {*history.masked_reader().workspace_ids()} - sent:
        report.note = (
            f"Not sent: the history of {count(len(unsent), 'workspace')}, which is or may be of a "
            "project that is private here or on one of your devices. It stays on this host."
        )
    return report


@contextmanager
def _as_host(home: Home, history: LocalHistory, secret: TokenSecret) -> Iterator[TokenHost]:
    try:
        with closing(MeshState(home)) as state:
            host = TokenHost(state, history, secret, os.environ)
            with host.locked():
                yield host
    except StoreDown as error:
        raise StoreDown(error.for_host) from None
