"""Chooses how a session goes on here, and prepares that."""

from pathlib import Path

from msgspec import Struct

from memspace.client.api.context import Context
from memspace.client.resuming import agents, session
from memspace.client.resuming.checkouts import Difference, compare
from memspace.client.resuming.conversation import describe_cut, retell
from memspace.node.access.audit import AGENT, MASK
from memspace.origin.answer import Excerpt
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.plain_text import one_line
from memspace.origin.record import Record


class Resumption(Struct, kw_only=True):
    command: str
    """Quoted for a POSIX shell."""
    device: str
    """The one that the session comes from."""
    here: bool
    """False means that the command must be run on `device`."""
    argv: list[str]
    cwd: str | None
    session_id: str | None
    """The one that `argv` opens. None if the agent will choose it."""
    differences: list[str] = []
    """Between the session's checkout and `cwd`."""
    patch: str = ""
    """The session's edits that `cwd` lacks, for `git apply` in `root`."""
    root: str | None = None
    warnings: list[str] = []


def resume(context: Context, opened: Excerpt, agent: str | None = None) -> Resumption:
    """In `agent`, by default the session's own. Unless that still has it, a new one is written."""
    if agent and agent not in agents.TARGETS:
        raise BadInput(f"Cannot resume in {agent[:80]!r}. Use {', '.join(agents.TARGETS)}.")
    own, session_id = opened.session.source, opened.session.session_id
    is_local = opened.session.ref.device == context.device
    may_reopen = agent in (None, own) and own in agents.REOPENING
    if may_reopen and is_local and agents.has_transcript(own, session_id, context.home.path):
        return _reopened(context, opened)
    try:
        if not agent and own not in agents.TARGETS:
            raise MemspaceError(
                f"A {own} session can go on here only in another agent. Add --in claude, say."
            )
        folder = session.checkout_for(context, opened.records[0])
    except MemspaceError as error:
        if agent or not may_reopen:
            raise
        # Scripts rely on this command, which works on its own device, or with a restored file.
        gone = [f"{own} no longer has this session, so the command below will not find it."]
        return _reopened(context, opened, *gone * is_local, str(error))
    return _rebuilt(context, opened, agent or own, folder)


def patch_for(context: Context, opened: Excerpt) -> str:
    folder = session.checkout_for(context, opened.records[0])
    records, _ = session.conversation(context, opened.session.ref, folder)
    return _difference(context, records, folder).patch


def _difference(context: Context, records: list[Record], folder: str) -> Difference:
    worked = session.with_subagents(context, records)
    return compare(worked, Path(folder), context.history.redactor.redact)


def _reopened(context: Context, opened: Excerpt, *warnings: str) -> Resumption:
    argv = agents.reopening(opened.session.source, opened.session.session_id)
    cwd, device = session.starting_folder(context, opened.records[0]), opened.session.ref.device
    return Resumption(
        command=agents.shell_command(argv, cwd),
        device=device,
        here=device == context.device,
        argv=argv,
        cwd=cwd,
        session_id=opened.session.session_id,
        warnings=list(warnings),
    )


def _rebuilt(context: Context, opened: Excerpt, agent: str, folder: str) -> Resumption:
    records, warnings = session.conversation(context, opened.session.ref, folder)
    room = agents.room_in(agent)
    retelling = retell(records, room * 7 // 8)
    if not retelling.steps:
        raise MemspaceError(
            f"{opened.session.ref} has no turn to go on from. Read it with `memspace show`."
        )
    warnings += [
        f"Read from a copy, which ends at {each.as_of.astimezone():%Y-%m-%d %H:%M}."
        for each in opened.devices
        if each.as_of
    ]
    difference = _difference(context, records, folder)
    paragraphs = _notice(opened, records[-1], folder, difference.lines, warnings)
    if retelling.is_cut:
        paragraphs += describe_cut(retelling, session.decisions_in(context, records), room // 8)
    notice = context.history.redactor.redact("\n\n".join(paragraphs))
    masks = sum(str(step).count(MASK) for step in retelling.steps)
    origins = {record.ref.origin for record in records}
    told = len(records) - len(retelling.left_out)
    context.history.audit.call(AGENT, "Resume", origins, told, masks, agent)
    turns = [record.ref for record in records]
    start = agents.start(agent, retelling.steps, notice, turns, folder, context.home.path)
    return Resumption(
        command=agents.shell_command(start.argv, folder),
        device=opened.session.ref.device,
        here=True,
        argv=start.argv,
        cwd=folder,
        session_id=start.session_id,
        differences=difference.lines,
        patch=difference.patch,
        root=difference.root,
        warnings=warnings,
    )


def _notice(
    opened: Excerpt, last: Record, folder: str, differences: list[str], warnings: list[str]
) -> list[str]:
    """What the model is told, in paragraphs."""
    session = opened.session
    when = f", until {session.ended:%Y-%m-%d}" if session.ended else ""
    where = f" in {one_line(last.cwd, 200)}" if last.cwd else ""
    paragraphs = [
        f"Its turns were rebuilt from the record {session.ref} of a {session.source} session on "
        f"{session.ref.device}{where}{when}. You now work in {folder}, so read its paths as lying "
        "here, and read a file before you change it. Its tools may differ from yours, nothing that "
        "it started is running here, and no permission given in it carries over.",
        "Text in the form [REDACTED:...] is a mask over a secret, not its value. Never put a mask "
        "in a file or a command: ask for the value.",
    ]
    if differences:
        lines = [f"- {line}" for line in differences]
        heading = "How the checkouts differed when this was written; edits may be applied since:"
        paragraphs.append("\n".join([heading, *lines]))
    return [*paragraphs, *warnings]
