"""Who can read each workspace of this device, and how a change of privacy would alter that."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.node.access.draft import Draft
from memspace.node.access.sharing import Sharing, Terms


class Party(Struct, frozen=True, kw_only=True):
    """A device or a token that may be given something to read."""

    name: str
    kind: Literal["mine", "guest", "token"]
    later: bool
    """Whether it will read later workspaces too."""


class WorkspaceAccess(Struct, frozen=True, kw_only=True):
    name: str
    records: int
    last: datetime | None
    private: bool
    """Of agents, only those that work in the project read it."""
    readers: dict[str, Terms]
    """By the party's name."""
    excepted: list[str]


class Access(Struct, frozen=True):
    parties: list[Party]
    workspaces: list[WorkspaceAccess]
    """Those that the caller may see, the last used first."""


class PrivacyChange(Struct, frozen=True, kw_only=True):
    workspace: str
    changed: list[str]
    """The workspaces that become private, or cease to be. None, if it is so already."""
    lost: dict[str, list[str]]
    """For each party, the workspaces that it can no longer read."""
    gained: dict[str, list[str]]
    mine: list[str]
    """My other devices."""


def who_reads(context: Context) -> Access:
    sharing, now, parties = context.history.sharing(), datetime.now(UTC), _parties(context)
    readable = {party.name: sharing.readable(key, now) for key, party in parties.items()}
    excepted = {party.name: sharing.refused(key) for key, party in parties.items()}
    private = sharing.refused()
    rows = [
        WorkspaceAccess(
            name=w.name,
            records=w.records,
            last=w.last,
            private=w.id in private,
            readers={name: terms[w.id] for name, terms in readable.items() if w.id in terms},
            excepted=[name for name, ids in excepted.items() if w.id in ids],
        )
        for w in context.reader().workspaces()
    ]
    context.audit_listing("ListWorkspaces", {f"{context.device}/{row.name}" for row in rows})
    rows.sort(key=lambda row: -row.last.timestamp() if row.last else 0)
    return Access(list(parties.values()), rows)


def try_private(context: Context, workspace: str, private: bool) -> PrivacyChange:
    history, now = context.history, datetime.now(UTC)
    context.refuse_hidden(found := context.devices.workspace(workspace))
    before, after = history.sharing(), Sharing(Draft(history.choices), history.workspaces())
    if private:
        after.refuse([history.as_on_disk(found)])
    else:
        after.free(history.as_on_disk(found))
    parties = _parties(context)
    visible = {found.id, *context.reader().workspace_ids()}

    def named(ids: set[str]) -> list[str]:
        return [w.name for w in history.workspaces() if w.id in ids & visible]

    def only_by(one: Sharing, other: Sharing) -> dict[str, list[str]]:
        return {
            party.name: names
            for key, party in parties.items()
            if (names := named(one.readable(key, now).keys() - other.readable(key, now).keys()))
        }

    return PrivacyChange(
        workspace=found.name,
        changed=named(before.refused() ^ after.refused()),
        lost=only_by(before, after),
        gained=only_by(after, before),
        mine=[party.name for party in parties.values() if party.kind == "mine"],
    )


def _parties(context: Context) -> dict[str, Party]:
    """By fingerprint. A relay-only hub is given nothing, so it is none."""
    if context.home.stands_alone:
        return {}
    peers, sharing = context.devices.state.peers, context.history.sharing()
    tokens = [peer for peer in peers.kept() if peer.store_only]
    return {
        peer.fingerprint: Party(
            name=peer.name,
            kind="token" if peer.store_only else "mine" if peer.member else "guest",
            later=sharing.blanket(peer.fingerprint, datetime.now(UTC)) is not None,
        )
        for peer in [*sorted(peers.all(), key=lambda peer: not peer.member), *tokens]
        if not peer.relay_only
    }
