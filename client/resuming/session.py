"""Gathers what is resumed: a session, those that it went on from, and its checkout here."""

import os
from contextlib import suppress
from datetime import datetime
from functools import cache

from memspace.client.api.context import Context
from memspace.client.api.lessons import Lessons
from memspace.client.text import count
from memspace.node.access.audit import MASK
from memspace.node.access.choices import EVERYONE
from memspace.node.access.projects import HOME, UNPLACED
from memspace.node.sources.catalog import all_sources
from memspace.node.sources.resumed import link_in
from memspace.node.system import paths
from memspace.node.system.git import repository_at
from memspace.origin.answer import DeviceState, Excerpt
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.origin import Where
from memspace.origin.query import MOST_HITS, build_query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import ListRequest
from memspace.origin.recall import Decision
from memspace.origin.record import SHELLS, Record
from memspace.origin.ref import Ref, name_from

_LONGEST_CHAIN = 50


def latest(context: Context) -> tuple[Ref, list[DeviceState]]:
    """This project's, on any device that answers."""
    query = build_query(sources=_agent_sources(), limit=1)
    found = context.registry().sessions(query, context.where(here=True))
    if not found.sessions:
        asked = "".join(f" {device.describe()}." for device in found.devices)
        raise NotFound(
            f"No agent has a session in the project {context.workspace.project}.{asked} "
            "Give a ref from `memspace sessions`."
        )
    return found.sessions[0].ref, found.devices


def opened(context: Context, ref: Ref) -> Excerpt:
    """With its first record. For a subagent's work, the session that started it."""
    found = context.show(ref.at(ref.number), limit=1)
    session = found.session
    if session.source not in _agent_sources():
        raise NotFound(
            f"No command reopens a {session.source} session. Read it with `memspace show`."
        )
    if ref.number is None and not session.parent:
        return found
    place, key = session.ref, session.parent or session.ref.session
    return context.show(Ref(place.device, place.workspace, session.source, key), limit=1)


def starting_folder(context: Context, earliest: Record) -> str | None:
    """The session's own where it is known, since its first record may have been forgotten."""
    # A record's masks also cover bare repeats, which redacting the session's folder would miss.
    if earliest.ref.device != context.device or MASK in (earliest.cwd or ""):
        return earliest.cwd
    return context.reader().starting_folder(earliest.ref.session) or earliest.cwd


def checkout_for(context: Context, earliest: Record) -> str:
    """The one that the caller stands in, else the session's own folder, else any that is known."""
    projects, placer = _projects_of(context, earliest.ref), context.history.placer()

    def is_checkout(folder: str) -> bool:
        """Without a remote, by its own name too: a folder that is gone keeps its workspace's."""
        names = {placer.look_up(folder).project, name_from(os.path.basename(folder), "")}
        return os.path.isdir(folder) and not projects.isdisjoint(names)

    top = next(filter(repository_at, paths.ancestors(paths.normalise(context.cwd))), context.cwd)
    if UNPLACED in projects or not projects.isdisjoint(context.projects):
        return os.path.realpath(top if is_checkout(top) else context.cwd)
    known = [each.root for each in context.history.workspaces() if each.project in projects]
    began = starting_folder(context, earliest) or ""
    is_ours = earliest.ref.device == context.device or began.startswith("~")
    own = os.path.expanduser(began) if is_ours else None
    home = os.path.expanduser("~") if HOME in projects else None
    for folder in filter(None, (own, *known, home, top, context.cwd)):
        if is_checkout(folder):
            if (workspace := placer.look_up(folder)).id:  # a patch would quote its files
                context.refuse_hidden(workspace)
            return os.path.realpath(folder)
    name = min(projects, key=lambda project: ("/" not in project, project))
    step = f"Clone {name}" if "/" in name else f"It has no git remote: make a folder named {name}"
    raise MemspaceError(
        f"No checkout of this project is known on {context.device}. {step}, and resume from there."
    )


def conversation(context: Context, session: Ref, folder: str) -> tuple[list[Record], list[str]]:
    """The redacted turns that stand, from the start of its chain; and warnings of what is missing.

    None is of a workspace that is kept back from someone whom `folder` is not kept back from.
    """
    context.finish_import()
    records, warnings = _chain(context, session)
    paired = [] if context.home.stands_alone else context.devices.paired()
    readers = [EVERYONE, *(device.fingerprint for device in paired)]
    reaching = [to for to in readers if context.history.may_leave(folder, to=to)]

    @cache
    def may_go_there(*workspaces: str) -> bool:
        return all(context.history.may_leave(names=workspaces, to=to) for to in reaching)

    standing = [record for record in records if not record.abandoned]
    here = context.device
    allowed = [
        r for r in standing if r.ref.device != here or may_go_there(r.ref.workspace, *r.also_in)
    ]
    if standing and not allowed:
        raise MemspaceError(
            f"This session is kept back from readers that {folder} is not. "
            "Resume it in its own folder, or make this one private with `memspace origin private`."
        )
    if hidden := len(standing) - len(allowed):
        warnings.append(f"Left out {count(hidden, 'turn')} that worked in a private project.")
    return allowed, warnings


def with_subagents(context: Context, records: list[Record]) -> list[Record]:
    """Each subagent's records follow the turn that started it. Its edits are the session's."""
    times = [record.time for record in records if record.time]
    query = build_query(kinds="edit", since=min(times, default=None), limit=MOST_HITS)
    where, joined = Where(sorted({record.ref.origin for record in records})), [*records]
    listed = context.registry().sessions(query, where).sessions if records else []
    for each in sorted(listed, key=lambda each: -timestamp(each.started)):
        turns = [record for record in records if record.ref.session == each.parent]
        if not turns or timestamp(each.started) > timestamp(turns[-1].ended or each.started):
            continue  # another session's, or begun after the point that this one went on from
        if earlier := [r for r in turns if timestamp(r.time) <= timestamp(each.started)]:
            after = joined.index(earlier[-1]) + 1
            joined[after:after] = context.show(each.ref).records
    return joined


def decisions_in(context: Context, records: list[Record]) -> list[Decision]:
    """Oldest first, without those that were struck out."""
    places = {(record.ref.session, record.ref.number): n for n, record in enumerate(records)}
    times = [record.time for record in records if record.time]
    with suppress(NotFound):
        found = Lessons(context).decisions(
            origins={record.ref.origin for record in records},
            since=min(times, default=None),
            until=max(times, default=None),
            limit=MOST_HITS,
        )
        own = [each for each in found.decisions if (each.ref.session, each.ref.number) in places]
        return sorted(own, key=lambda d: (places[d.ref.session, d.ref.number], d.sentence))
    return []


def _chain(context: Context, session: Ref) -> tuple[list[Record], list[str]]:
    """Its records, after those of each session that it was forked or resumed from."""
    records = part = context.show(session).records
    projects, seen, warnings = _projects_of(context, session), {session.session}, []
    while len(seen) < _LONGEST_CHAIN:
        for link in _links_of(part):
            if link.session in seen:
                continue
            seen.add(link.session)
            if earlier := _records_in(context, link.at(), projects):
                part = _until(earlier, link, records[0].time)
                records = [*part, *records]
                if part:
                    break
            warnings.append(f"It went on from {link.at()}, whose turns cannot be read here.")
        else:
            break
    return records, warnings


def _links_of(records: list[Record]) -> list[Ref]:
    """Nearest first. The fork of a rebuilt session has both kinds."""
    forked = [Ref("", "", r.source, r.fork_of) for r in records[-1:] if r.fork_of]
    return [*forked, *(link for r in records for part in r.parts if (link := link_in(part)))]


def _records_in(context: Context, session: Ref, projects: set[str]) -> list[Record]:
    """A link is a peer's word, which must not draw in another project's history."""
    with suppress(NotFound):
        found = context.show(session)
        if not projects.isdisjoint(_projects_of(context, found.session.ref)):
            return found.records
    return []


def _until(records: list[Record], link: Ref, forked: datetime | None) -> list[Record]:
    """A fork's link names no turn, so its parent's are those from before its own first."""
    if link.number is not None:
        return [each for each in records if (each.ref.number or 0) <= link.number]
    return [each for each in records if timestamp(each.time) <= timestamp(forked)]


def _projects_of(context: Context, ref: Ref) -> set[str]:
    """The names that its workspace's project goes by."""
    registry = context.registry()
    workspaces = registry.known().get(ref.device, [])
    if all(each.name != ref.workspace for each in workspaces):
        replies, _ = registry.ask(ListRequest(), Where([f"{ref.device}/*"]))
        workspaces = [each for _, listing in replies for each in listing.workspaces]
    named = [each for each in workspaces if each.name == ref.workspace]
    return {name for w in named for name in (w.project, *w.former_projects)} or {ref.workspace}


def _agent_sources() -> list[str]:
    return [entry.name for entry in all_sources() if entry.name not in SHELLS]
