"""The steps from the first formats that need an open archive: its records, or its workspaces."""

from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memspace.node.access.audit import Audit
from memspace.node.access.choices import Choices
from memspace.node.access.places import places_of
from memspace.node.access.projects import LocalWorkspace
from memspace.node.access.sharing import Sharing, Terms
from memspace.node.archive import changes, masking
from memspace.node.archive.archive import Archive
from memspace.node.archive.blobs import Body, Redacted, pack_body, unpack_body, unpack_masks
from memspace.node.archive.commands import record_private, record_unrecorded
from memspace.node.archive.correcting import correct
from memspace.node.archive.folding import fold_worktrees
from memspace.node.archive.placing import Placement
from memspace.node.archive.preparing import scan
from memspace.node.archive.recalled import flag_recalled
from memspace.node.archive.schema import FILE_NAME, MIGRATIONS
from memspace.node.archive.touches import Touches
from memspace.node.archive.workspaces import list_workspaces
from memspace.node.system.database import Damaged, Database
from memspace.origin.failures.marking import mark_hidden_failures
from memspace.origin.record import status_of

_BATCH = 500


def finish_upgrade(archive: Archive) -> None:
    """Derive what archive.db 1 did not hold. Needs the archive's lock, and may be cut short."""
    db = archive.db
    if not db.value("SELECT needs_upgrade FROM counters"):
        return
    masking.rescan(db, archive.redactor)  # which learns its secrets
    placer = archive.placer()
    with db.transaction():
        placer.refresh_marks(archive.workspaces())
    touches, last = Touches(db, placer), 0
    while rows := db.rows(
        """SELECT r.id, r.workspace, s.checkout, s.source, b.body FROM records r
           JOIN sessions s ON s.key = r.session JOIN bodies b ON b.record = r.id
           WHERE r.id > ? ORDER BY r.id LIMIT ?""",
        (last, _BATCH),
    ):
        with db.transaction():
            for record, workspace, checkout, source, blob in rows:
                body = unpack_body(blob)
                places = places_of(body.parts, body.cwd)
                touches.store(record, Placement(workspace, checkout), places, known=True)
                _correct(archive, record, source, body, blob)
                if body.note and not body.parts:
                    changes.retract_before(db, record)
        last = rows[-1][0]
    unstored = db.rows("SELECT identity FROM commands EXCEPT SELECT identity FROM records")
    record_unrecorded(archive, (identity for (identity,) in unstored))
    record_private(archive)
    fold_worktrees(archive)
    db.run("UPDATE counters SET needs_upgrade = 0")


def _correct(archive: Archive, record: int, source: str, body: Body, blob: bytes) -> None:
    """From its parts alone, since its transcript may be gone."""
    db = archive.db
    flag_recalled(body.parts, body.pieces)
    if body.pieces is None:
        correct(source, body.parts)
    mark_hidden_failures(body.parts)
    if body == unpack_body(blob):
        masks, light = db.row("SELECT masks, light FROM records WHERE id = ?", (record,))
        if not body.damaged and (redacted := Redacted.of(body, unpack_masks(masks))).light != light:
            masking.store_redaction(db, record, redacted)  # its title has changed
        return
    db.run("UPDATE bodies SET body = ? WHERE record = ?", (pack_body(body), record))
    db.run("UPDATE records SET status = ? WHERE id = ?", (status_of(body.parts), record))
    masking.store_redaction(db, record, scan(body, archive.redactor))
    masking.mask_repeats(db, masking.known_secrets(db, archive.redactor), [record], 0)
    changes.ask_for_scrub(db)


def move_grants_out(grants: list[dict[str, Any]], folder: Path) -> None:
    """Those of mesh.db 1. If their archive is lost, so is what was private: then none is kept."""
    workspaces = _upgraded_workspaces(folder / FILE_NAME)
    by_id = {workspace.id: workspace for workspace in workspaces or ()}
    with closing(Choices(folder)) as choices, choices.changing():
        sharing = Sharing(choices, workspaces or [])
        named = {(grant["peer"], grant["workspace"]) for grant in grants}
        for grant in sorted(grants, key=lambda grant: grant["allowed"]):
            device, id_ = grant["peer"], grant["workspace"]
            if not grant["allowed"]:
                sharing.refuse([by_id.get(id_, LocalWorkspace(id_, "", ""))], device)
            elif workspaces is not None:
                end = grant["expires"] and datetime.fromtimestamp(grant["expires"], UTC)
                terms = Terms(bool(grant["copy"]), bool(grant["docs"]), end)
                sharing.put_share(device, id_, terms)
                if id_ in by_id and not terms.in_force(datetime.now(UTC)):
                    for inside in sharing.reached_by(by_id[id_]):  # its end had closed those too
                        if (device, inside) not in named:
                            sharing.put_share(device, inside, terms)
                if id_ in sharing.refused(device):  # naming it had beaten an exception around it
                    sharing.exempt([by_id[id_]], device)
    if workspaces is None:
        Audit(folder).change("unshare", "(the archive was lost, so no device may read anything)")


def _upgraded_workspaces(path: Path) -> list[LocalWorkspace] | None:
    if path.exists():
        with suppress(Damaged), closing(Database(path, MIGRATIONS)) as db:
            return list_workspaces(db) if db.value("SELECT from_v1 FROM counters") else None
    return None
