"""What a `forget` reaches, in this device's archive or in a kept copy."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from memspace.client.api import rebuilt
from memspace.client.text import count
from memspace.node.archive import forgetting
from memspace.node.archive.reader import Reader
from memspace.node.system.database import Database
from memspace.origin.errors import NotFound
from memspace.origin.ref import Ref

_SAMPLE_SESSIONS = 10


class Erasure(Struct, kw_only=True):
    kind: Literal["record", "session", "workspace"]
    target: str
    records: int
    sessions: int
    """How many go whole."""
    titles: list[str]
    """Of the record, or of the first few sessions."""
    kept_copy: str | None = None
    """The removed device whose copy it is in. Other devices' copies of that one stay whole."""
    rebuilt: list[str] = []
    """The files in which `resume` wrote some of it. Briefs are deleted, and sessions are left."""

    @property
    def size(self) -> str:
        records = count(self.records, "record")
        return f"{records} in {count(self.sessions, 'session')}" if self.sessions else records


def plan_ref(db: Database, reader: Reader, ref: Ref) -> tuple[forgetting.ErasePlan, str]:
    session, record = reader.locate(ref)
    if ref.number is None and reader.summary(session):
        return forgetting.plan_session(db, session), str(ref)
    if record is not None and any(reader.records([record])):
        return forgetting.plan_record(record), str(ref.at(ref.number))
    raise NotFound(f"This device holds nothing at {ref}. Search again for a current ref.")


def describe_plan(reader: Reader, plan: forgetting.ErasePlan, target: str, state: Path) -> Erasure:
    summaries = list(filter(None, map(reader.summary, plan.sessions)))
    records = [] if summaries else [record for _, record in reader.records(plan.records)]
    return Erasure(
        kind=plan.kind,
        target=target.strip(),
        records=len(plan.records),
        sessions=len(summaries),
        titles=[item.title for item in summaries or records][:_SAMPLE_SESSIONS],
        rebuilt=rebuilt.holding(state, plan.sessions, [record.ref for record in records]),
    )
