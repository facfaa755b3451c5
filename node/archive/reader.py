"""Reads the archive as one viewer. `Reader.view` is the only way out for a stored record."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from memspace.node.access.viewer import Viewer
from memspace.node.archive import blobs, changes, titles
from memspace.node.archive.blobs import Body, Masks
from memspace.node.system import paths
from memspace.node.system.database import Database
from memspace.origin.origin import Workspace
from memspace.origin.plain_text import one_line
from memspace.origin.query import Query
from memspace.origin.reach import Fetch, Page
from memspace.origin.record import DOCUMENT, Part, Record, SessionSummary
from memspace.origin.ref import Ref
from memspace.origin.times import horizon
from memspace.privacy.redactor import Redactor
from memspace.privacy.spans import merge

if TYPE_CHECKING:  # only a stale reader needs it
    from memspace.privacy.repeats import KnownSecrets

STUB = "[not shared]"


def disclosed(record: str, workspace: str) -> str:
    """The condition on two columns that the record is not a document that is kept back."""
    return f"""(:undisclosed = '[]' OR {record} NOT IN (SELECT record FROM chunks)
                OR {workspace} NOT IN (SELECT value FROM json_each(:undisclosed)))"""


def _all_granted(touches: str) -> str:
    return f"""{disclosed("r.id", "r.workspace")} AND r.id NOT IN (
        SELECT record FROM touches WHERE {touches}
        AND workspace IS NOT NULL AND workspace NOT IN (SELECT value FROM json_each(:scope)))
        AND (NOT :for_peer OR r.id NOT IN (SELECT record FROM retracted))"""


_IN_SCOPE = "+r.workspace IN (SELECT value FROM json_each(:scope))"
_ALL_GRANTED = _all_granted("true")
VISIBLE = f"{_IN_SCOPE} AND {_ALL_GRANTED}"
"""The condition on `records r` that every read goes through."""
EACH_VISIBLE = f"{_IN_SCOPE} AND {_all_granted('record = r.id')}"
"""The same for a few records: it looks up what they touched, and not what all others did."""

_ENDED = "coalesce(max(r.ended) FILTER (WHERE r.ended <= :horizon), max(r.ended))"
"""Of a session, whatever a wrong clock said of some of its records."""
_IS_FIRST = "r.number = (SELECT min(number) FROM records WHERE session = r.session)"
_RECORDS = f"""
SELECT r.id, r.identity, r.session, r.number, r.time, r.ended, r.status, r.abandoned, r.secrets,
       r.masks, b.body, w.name, s.source, s.id, s.shown_id, s.parent, s.checkout,
       s.title IS NOT NULL AND {_IS_FIRST}, s.title, s.shown_title,
       (SELECT group_concat(o.name) FROM touches t JOIN workspaces o ON o.id = t.workspace
        WHERE t.record = r.id), s.fork_of
FROM json_each(:ids) wanted CROSS JOIN records r ON r.id = wanted.value
JOIN bodies b ON b.record = r.id
JOIN sessions s ON s.key = r.session
JOIN workspaces w ON w.id = r.workspace
WHERE {EACH_VISIBLE}
"""
_BATCH, _SEARCHED_FOR_SUBJECT, _SEARCHED_FOR_COMMANDS = 64, 30, 300
_HOME_VARIABLE = "USERPROFILE" if os.name == "nt" else "HOME"
_CUT_PATH = re.compile(r"[/\\%-].*…$")  # perhaps inside the home path, which then cannot be hidden


class Reader:
    def __init__(self, db: Database, redactor: Redactor, device: str, viewer: Viewer) -> None:
        self._db = db
        self._redactor = redactor
        self._device = device
        self.viewer = viewer
        self.undisclosed = viewer.workspaces - viewer.documents
        """The workspaces that are read without their documents."""
        self._limits = {
            "scope": json.dumps(sorted(viewer.workspaces)),
            "undisclosed": json.dumps(sorted(self.undisclosed)),
            "horizon": round(horizon().timestamp() * 1000),
            "for_peer": viewer.text == "peer",
        }
        self._now = now = changes.counters(db)
        self.stale = now.rules != redactor.version or now.unswept is not None
        """Whether the rules or the known secrets have changed since stored masks were made."""

    def rows(self, sql: str, **parameters: object) -> list[Any]:
        """Run a query that uses `VISIBLE`."""
        return self._db.rows(sql, {**self._limits, **parameters})

    def records(self, ids: Sequence[int], titled: bool = True) -> Iterator[tuple[int, Record]]:
        """Those of the records that are in scope, in the order given. A title takes work."""
        for start in range(0, len(ids), _BATCH):
            batch = ids[start : start + _BATCH]
            # ORDER BY would copy every body through SQLite's sorter.
            rows = {row[0]: row for row in self.rows(_RECORDS, ids=json.dumps(batch))}
            yield from ((id_, self.view(rows[id_], titled)) for id_ in batch if id_ in rows)

    def view(self, row: Sequence[Any], titled: bool = True) -> Record:
        self.viewer.require_text()
        id_, identity, session, number, time, ended, status, abandoned, secrets, masks = row[:10]
        blob, workspace, source, session_id, shown_id, parent, checkout = row[10:17]
        is_first, title, shown_title, also_in, fork_of = row[17:]
        body = blobs.unpack_body(blob)
        if self.viewer.text != "raw":
            masks = self._current_masks(id_, body, blobs.unpack_masks(masks))
            body = body.masked(masks)
            session_id, title = self._recheck(shown_id), shown_title and self._recheck(shown_title)
        for part in body.parts:
            if part.path:
                part.path = paths.relative_to(paths.resolve(part.path, body.cwd), checkout)
        if self.viewer.text == "peer":
            body = _for_peer(body)
            identity = changes.safe_identity(identity, source, session, number, bool(masks))
        return Record(
            ref=Ref(self._device, workspace, source, session, number),
            identity=identity,
            source=source,
            session_id=session_id,
            session_title=title if is_first else None,
            parent=parent,
            fork_of=fork_of,
            also_in=sorted(set(also_in.split(","))) if also_in else [],
            cwd=body.cwd,
            branch=body.branch,
            commit=body.commit,
            time=blobs.from_milliseconds(time),
            ended=blobs.from_milliseconds(ended),
            title=self._title(body, session) if titled else "",
            status=status,
            abandoned=bool(abandoned),
            secrets=secrets,
            note=body.note,
            parts=body.parts,
        )

    def _title(self, body: Body, session: str) -> str:
        """A peer gets no other record's words in it, since a copy would keep them past a forget."""
        title = body.title()
        is_answered = len(body.parts) > 1 and body.parts[0].kind == "prompt"
        if is_answered and self.viewer.text != "peer" and titles.says_nothing(title):
            subject = self._subject(session)
            return titles.with_subject(title, subject) if subject else title
        return title

    def _subject(self, session: str) -> str | None:
        """The title of the first visible record that has a real request."""
        for record, light in self._lights(session, _SEARCHED_FOR_SUBJECT):
            if titles.names_a_subject(light.title) and light.is_request and not light.is_stub:
                return self._shown(record, light.title)
        return None

    def _shell_title(self, session: str) -> str:
        lights = self._lights(session, _SEARCHED_FOR_COMMANDS)
        typed = [(light.title, record) for record, light in lights if light.is_typed]
        telling, records = titles.telling_commands([title for title, _ in typed]), dict(typed)
        return titles.of_commands([self._shown(records[title], title) for title in telling])

    def _is_stub(self, session: str) -> bool:
        """Whether nothing was said or done in it."""
        return all(
            light.is_stub or (light.is_typed and titles.is_idle(light.title))
            for _, light in self._lights(session, _SEARCHED_FOR_COMMANDS)
        )

    def _lights(self, session: str, limit: int) -> Iterator[tuple[int, blobs.Light]]:
        rows = self.rows(
            f"""SELECT id, light FROM records r WHERE session = :session AND {EACH_VISIBLE}
                ORDER BY number LIMIT {limit}""",
            session=session,
        )
        return ((record, blobs.unpack_light(light)) for record, light in rows)

    def _shown(self, record: int, stored_title: str) -> str:
        if self.stale or (self.viewer.text == "peer" and _CUT_PATH.search(stored_title)):
            return next(self.records([record]))[1].title
        return stored_title

    def everything(self) -> Iterator[Record]:
        rows = self.rows(
            f"SELECT id FROM records r WHERE {VISIBLE} ORDER BY session, time, number",
        )
        return (record for _, record in self.records([record for (record,) in rows]))

    def workspace_ids(self) -> list[str]:
        """The workspaces that hold a visible record, or that one has touched."""
        rows = self.rows(
            f"""SELECT w.id FROM workspaces w
                WHERE w.id IN (SELECT value FROM json_each(:scope)) AND (
                    EXISTS (SELECT 1 FROM records r WHERE r.workspace = w.id AND {_ALL_GRANTED})
                    OR EXISTS (SELECT 1 FROM touches o CROSS JOIN records r ON r.id = o.record
                               WHERE o.workspace = w.id AND {VISIBLE}))
                ORDER BY w.name"""
        )
        return [id_ for (id_,) in rows]

    def workspaces(self, counted: bool = True) -> list[Workspace]:
        """Counting their records is nearly all of the work."""
        counts = f"""SELECT workspace, count(*), max(time) FROM records r
                     WHERE workspace IN (SELECT value FROM json_each(:scope)) AND {_ALL_GRANTED}
                     GROUP BY 1"""
        held = {
            id_: (records, blobs.from_milliseconds(last))
            for id_, records, last in (self.rows(counts) if counted else ())
        }
        rows = self._db.rows(
            "SELECT id, name, coalesce(remote, name) FROM workspaces ORDER BY name"
        )
        ids = set(self.workspace_ids())
        return [
            Workspace(id=id_, name=name, project=project, records=records, last=last)
            for id_, name, project in rows
            if id_ in ids
            for records, last in [held.get(id_, (0, None))]
        ]

    def sessions(self, query: Query, workspaces: Sequence[str]) -> list[SessionSummary]:
        """Notes, documents and stubs are listed only if their source is asked for."""
        rows = self.rows(
            f"""SELECT r.session FROM records r JOIN sessions s ON s.key = r.session
                WHERE {VISIBLE} AND r.workspace IN (SELECT value FROM json_each(:chosen))
                  AND (:sources = '[]' OR s.source IN (SELECT value FROM json_each(:sources)))
                  AND (:sources != '[]' OR s.source NOT IN ('note', 'doc'))
                GROUP BY r.session
                HAVING (:since IS NULL OR {_ENDED} >= :since)
                   AND (:until IS NULL OR min(r.time) <= :until)
                   AND (:status IS NULL OR max(r.status = :status))
                ORDER BY coalesce({_ENDED} > :horizon, 0), {_ENDED} DESC, r.session""",
            chosen=json.dumps(workspaces),
            sources=json.dumps(query.sources),
            since=blobs.to_milliseconds(query.since),
            until=blobs.to_milliseconds(query.until),
            status=query.status,
        )
        keys = (key for (key,) in rows if query.sources or query.status or not self._is_stub(key))
        return [summary for key in islice(keys, query.limit) if (summary := self.summary(key))]

    def summary(self, session: str) -> SessionSummary | None:
        self.viewer.require_text()
        ((records, first, started, ended, failures, secrets),) = self.rows(
            f"""SELECT count(*), min(number), min(time), {_ENDED},
                       sum(status = 'failure'), sum(secrets)
                FROM records r WHERE session = :session AND {VISIBLE}""",
            session=session,
        )
        if not records:
            return None
        record, light, workspace, source, session_id, parent, title = self._db.row(
            f"""SELECT r.id, r.light, w.name, s.source, s.shown_id, s.parent,
                       CASE WHEN {_IS_FIRST} THEN s.shown_title END
                FROM records r JOIN sessions s ON s.key = r.session
                JOIN workspaces w ON w.id = r.workspace WHERE r.session = ? AND r.number = ?""",
            (session, first),
        )
        outlined, for_peer = blobs.unpack_light(light), self.viewer.text == "peer"
        stored = outlined.title
        if title:
            title = one_line((hide_home if for_peer else str)(self._recheck(title)), 100)
        elif outlined.is_typed:
            title = self._subject(session) or self._shell_title(session)
        elif outlined.is_stub or (outlined.is_request and not titles.names_a_subject(stored)):
            title = self._subject(session)
        return SessionSummary(
            ref=Ref(self._device, workspace, source, session),
            source=source,
            session_id=self._recheck(session_id),
            title=title or self._shown(record, stored),
            parent=parent,
            started=blobs.from_milliseconds(started),
            ended=blobs.from_milliseconds(ended),
            records=records,
            failures=failures,
            secrets=secrets,
        )

    def page(self, request: Fetch) -> Page:
        with self._db.transaction(write=False):
            session, wanted = self.locate(request.ref)
            rows = self.rows(
                f"""SELECT id FROM records r WHERE session = :session AND {VISIBLE}
                    ORDER BY time, number""",
                session=session,
            )
            ids = [record for (record,) in rows]
            if request.ref.source == DOCUMENT:  # an edit puts new chunks between old ones
                lines = {id_: r.parts[0].first_line for id_, r in self.records(ids) if r.parts}
                ids.sort(key=lambda id_: lines.get(id_) or 0)
            if request.ref.number is not None:
                if wanted not in ids:
                    return Page()
                place = ids.index(wanted)
                ids = ids[max(0, place - request.context) : place + request.context + 1]
            summary = self.summary(session)
            moved = session != request.ref.session  # perhaps to a richer source
            if summary is None or not (moved or summary.source == request.ref.source):
                return Page()
            ids = ids[request.skip :][: request.limit]
            return Page(origins=1, session=summary, records=[r for _, r in self.records(ids)])

    def visible(self, ids: Sequence[int]) -> set[int]:
        sql = f"""SELECT id FROM records r
                  WHERE id IN (SELECT value FROM json_each(:ids)) AND {VISIBLE}"""
        return {id_ for (id_,) in self.rows(sql, ids=json.dumps(ids))}

    def secret_kinds(self) -> dict[str, dict[str, int]]:
        """For each session that has masks, how many of each kind."""
        kinds: dict[str, dict[str, int]] = {}
        for session, kind, count in self.rows(
            f"""SELECT r.session, f.kind, sum(f.count) FROM findings f
                JOIN records r ON r.id = f.record WHERE {VISIBLE} GROUP BY 1, 2 ORDER BY 3 DESC"""
        ):
            kinds.setdefault(session, {})[kind] = count
        return kinds

    def just_written(self, since: datetime) -> Iterator[Record]:
        """Those of the last few records to be stored that ended after a time."""
        rows = self.rows(
            f"""SELECT id FROM (SELECT * FROM records ORDER BY sequence DESC LIMIT 20) r
                WHERE ended > :since AND {VISIBLE}""",
            since=blobs.to_milliseconds(since),
        )
        return (record for _, record in self.records([id_ for (id_,) in rows]))

    def starting_folder(self, session: str) -> str | None:
        sql = f"""SELECT cwd FROM sessions WHERE key = :key
                  AND EXISTS (SELECT 1 FROM records r WHERE session = :key AND {VISIBLE})"""
        found = [cwd for (cwd,) in self.rows(sql, key=session) if cwd]
        return self._known.redact(found[0]) if found and self.viewer.text != "peer" else None

    def locate(self, ref: Ref) -> tuple[str, int | None]:
        """The session and id of the record that a ref names, which may have moved since."""
        row = self._db.row(
            """SELECT session, id FROM records WHERE session = :session AND number = :number
               UNION ALL
               SELECT r.session, r.id FROM aliases a JOIN records r ON r.id = a.record
               WHERE a.session = :session AND a.number = :number""",
            {"session": ref.session, "number": ref.number},
        )
        return row or (ref.session, None)

    @cached_property
    def _known(self) -> "KnownSecrets":
        from memspace.node.archive.masking import known_secrets

        return known_secrets(self._db, self._redactor)

    def _current_masks(self, record: int, body: Body, stored: Masks) -> Masks:
        if self._now.rules == self._redactor.version and record > (self._now.unswept or 0):
            return stored
        fresh = body.find_secrets(self._known)
        return blobs.as_masks(
            merge([*spans, *stored.get(slot, ())]) for slot, spans in enumerate(fresh)
        )

    def _recheck(self, text: str) -> str:
        return self._known.redact(text) if self.stale else text


def _for_peer(body: Body) -> Body:
    """What the tool injected or memspace returned may be anyone's text, so it is not passed on."""
    for place, part in enumerate(body.parts):
        if part.recalled or part.kind in ("context", "unknown"):
            body.parts[place] = Part(part.kind, STUB, status=part.status, recalled=part.recalled)
        else:
            part.text = hide_home(part.text)
            part.path = part.path and hide_home(part.path)
    body.cwd = body.cwd and hide_home(body.cwd)
    return body


def hide_home(text: str, home: str | None = None) -> str:
    """Each spelling of the home folder becomes `~`, in the names that tools make of it too."""
    for spelling in [home] if home else _homes(os.environ.get(_HOME_VARIABLE)):
        pattern, words = _home_pattern(spelling)
        folded = text.lower() if pattern.flags & re.IGNORECASE else text
        if all(map(folded.__contains__, words)):
            text = pattern.sub("~", text)
    return text


@lru_cache(maxsize=8)
def _homes(_variable: str | None) -> list[str]:
    """Cached by the variable that names the folder: a search asks for hundreds of texts."""
    home = os.path.expanduser("~")
    both = {home, os.path.realpath(home)}
    return sorted((each for each in both if re.search(r"[/\\]\w", each)), key=len, reverse=True)


@lru_cache(maxsize=8)
def _home_pattern(home: str) -> tuple[re.Pattern[str], list[str]]:
    """And words that every match holds, which are quicker to look for."""
    is_windows = not home.startswith("/")
    names = re.findall(r"[^/\\]+", home.lower().replace(":", "") if is_windows else home)
    # Windows writes even WSL's paths with backslashes, and vim names files with % for each slash.
    slash = r"(?:\\{0,7}/|%2[Ff]|\\{1,8}|%5[Cc]|%)" if names[1:] else r"(?:\\{0,7}/|%2[Ff])"
    encoded = ({name, quote(os.fsencode(name)), json.dumps(name)[1:-1]} for name in names)
    path = [f"{slash}(?:{'|'.join(map(re.escape, each))})" for each in encoded]
    if home[1:2] == ":":  # or as Git Bash, WSL and Cygwin write a drive
        path[0] = f"(?:{names[0]}(?::|%3A|%)|(?:{slash}mnt|{slash}cygdrive)?{path[0]})"
    slug = "-{1,2}".join(re.sub(r"[^A-Za-z0-9]", r"[-\\\g<0>]", name) for name in names)
    # A lone name after a dash is an option, unless it is in a path.
    lead = r"(?<![^\W_])-{0,2}" if names[1:] else r"(?<=[/\\])-{1,2}"
    opening = rf"(?=[-\\/%{re.escape(names[0][0])}])"  # which is quick to rule out
    pattern = rf"{opening}(?:{''.join(path)}(?![\w-]|\.\w)|{lead}{slug}(?!\w))"
    return re.compile(pattern, re.I * is_windows), re.findall("[A-Za-z0-9]+", "/".join(names))
