"""The Python API behind `memspace token`."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.client.api.devices import Expiry
from memspace.node.access.sharing import Terms, parse_end
from memspace.node.copies.folder import CopyFolder
from memspace.node.copies.own_card import update_card
from memspace.node.copies.store.settings import StoreSettings
from memspace.node.copies.store.token_text import TokenSecret
from memspace.node.mesh.devices.group import Group
from memspace.node.mesh.devices.sealing import public_sealing_key
from memspace.node.mesh.devices.statements import Token
from memspace.origin.errors import BadInput, MemspaceError, explained
from memspace.origin.query import Names, names
from memspace.origin.ref import name_from

LIFETIME = "30d"


class NewToken(Struct, frozen=True, kw_only=True):
    token: str
    """For MEMSPACE_TOKEN. It is kept nowhere."""
    name: str
    reads: list[str]
    expires: datetime | None
    note: str | None = None
    """Why it cannot be used just yet."""

    def __repr__(self) -> str:
        return f"<NewToken {self.name}>"


class ListedToken(Struct, frozen=True, kw_only=True):
    name: str
    state: Literal["active", "expired", "revoked"]
    """A revoked one is listed while its history is kept."""
    created_by: str
    expires: datetime | None
    reads: list[str] | None
    """Known only on the device that made it."""
    last_push: datetime | None
    """Of those that this device has pulled."""


class Tokens:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._state = context.devices.state

    def create(self, name: str, *, read: Names = (), expires: Expiry = LIFETIME) -> NewToken:
        """Its hosts send their history to all my devices, and get copies of those in `read`."""
        context, state = self._context, self._state
        url, name, end = self._store_url(), self._free_name(name), parse_end(expires or LIFETIME)
        named = [context.history.as_on_disk(context.devices.workspace(x)) for x in names(read)]
        sharing = context.history.sharing()
        for workspace in named:
            if workspace.id in sharing.refused():
                raise MemspaceError(f"{workspace.name} is private, so no token can read it.")
        until = end.replace(microsecond=0) if isinstance(end, datetime) else None
        secret = TokenSecret.new(state.identity.fingerprint, name, url, until)
        identity = secret.identity
        update_card(state, context.history, joining=True)
        Group(state).issue(
            Token(
                subject=identity.fingerprint,
                name=name,
                certificate=identity.certificate,
                sealing_key=public_sealing_key(identity),
                expires=until,
            )
        )
        sharing.share(identity.fingerprint, named, Terms(copy=True), until or "never")
        reads = sorted({workspace.name for workspace in named})
        state.audit.change(
            "share", f"({name} may now read {'these' if reads else 'nothing'})", reads
        )
        context.devices.tell_mine()
        return NewToken(
            token=secret.text(), name=name, reads=reads, expires=until, note=self._publish(name)
        )

    def all(self) -> list[ListedToken]:
        state, history, now = self._state, self._context.history, datetime.now(UTC)
        tokens, me = Group(state).roster().all_tokens, state.identity.fingerprint
        peers = [*state.peers.all(), *state.peers.kept()]
        named = {me: state.name} | {peer.fingerprint: peer.name for peer in peers}
        listed = []
        for peer in peers:
            if (token := tokens.get(peer.fingerprint)) is None:
                continue
            readable = history.sharing().readable(peer.fingerprint, now)
            reads = sorted(w.name for w in history.workspaces() if w.id in readable)
            is_over = token.expires and token.expires <= now
            lease = CopyFolder(state.home, peer.fingerprint).lease()
            listed.append(
                ListedToken(
                    name=peer.name,
                    state="revoked" if not peer.store_only else "expired" if is_over else "active",
                    created_by=named.get(token.signer, f"key {token.signer[:16]}"),
                    expires=token.expires,
                    reads=reads if token.signer == me else None,
                    last_push=lease.contact if lease and lease.contact.timestamp() else None,
                )
            )
        return listed

    def _store_url(self) -> str:
        if (setting := StoreSettings(self._state.home).get()) is None:
            raise MemspaceError(
                "A token works through a store, and none is set. Run `memspace store set URL`."
            )
        setting.open()  # so that no token is made which its hosts could not use
        return setting.url

    def _publish(self, name: str) -> str | None:
        """The token is made by now, so a failure must not keep its text from being shown."""
        try:
            pushed = self._context.devices.store.push().devices
            problem = next((each.problem for each in pushed if each.name == name), None)
        except (MemspaceError, OSError) as error:
            problem = explained(error).removesuffix(".")
        return problem and f"It works once `memspace push` succeeds here: {problem}."

    def _free_name(self, wish: str) -> str:
        state, name = self._state, name_from(wish, "")
        if not name:
            raise BadInput(f"{wish[:80]!r} cannot name a token. Use letters, digits and hyphens.")
        if name == state.name:
            raise BadInput(f"This device is called {name!r}. Choose another name.")
        if any(peer.name == name for peer in [*state.peers.all(), *state.peers.kept()]):
            raise BadInput(
                f"A device or token is called {name!r}. Choose another name, or move that one "
                f"aside with `memspace device rename {name} {name}-old`."
            )
        return name
