"""What this device tells my other devices about itself."""

from datetime import datetime

from memspace.node.archive.archive import Archive
from memspace.node.copies.folder import CopyFolder
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.receipts import Receipts
from memspace.node.mesh.devices.sealing import public_sealing_key
from memspace.node.mesh.devices.state import MeshState
from memspace.node.mesh.devices.statements import Card
from memspace.node.system.address import own_addresses


def update_card(state: MeshState, archive: Archive, joining: bool = False) -> None:
    """After any change to who may read what, and before rosters are swapped."""
    receipts, group = Receipts(state), Group(state)
    receipts.note_withdrawals(archive)
    if not joining and not group.held():
        return
    listened, private = state.last_listened, archive.sharing().private_projects()
    told = group.roster().cards.get(state.identity.fingerprint, Card()).private
    if set(private).difference(told):
        receipts.note_private()
    group.describe_self(
        Card(
            name=state.name,
            addresses=tuple(map(str, own_addresses(listened))) if listened else (),
            has_history=bool(archive.masked_reader().workspace_ids()),
            # Rounded, or every pull would make a new card for all to fetch.
            copies={
                key: as_of.replace(minute=as_of.minute // 5 * 5, second=0, microsecond=0)
                for key, as_of in copies_held(state).items()
            },
            private=private,
            hub=state.hub_mode != "off",
            relay_only=state.hub_mode == "relay-only",
            receipts=receipts.latest(),
            sealing_key=public_sealing_key(state.identity),
        )
    )


def copies_held(state: MeshState) -> dict[str, datetime]:
    """Of my devices, removed ones too: the time at which each copy last held everything."""
    roster = Group(state).roster()
    return {
        peer.fingerprint: lease.as_of
        for peer in [*state.peers.all(), *state.peers.kept()]
        if peer.fingerprint in roster.introducers
        and (lease := CopyFolder(state.home, peer.fingerprint).lease())
        and lease.was_whole
    }
