"""`search`, `filter`, `sessions`, `origins` and `browse`."""

import gc
import os
import sys
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli import options, output
from memspace.client.cli.options import one_of, open_memory, run_by_agent
from memspace.client.cli.output import paint, print_devices, print_folded, print_json, say
from memspace.client.text import count
from memspace.origin.errors import MemspaceError, NotFound
from memspace.origin.times import describe_age

if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.origin.answer import Answer, Hit, Sessions
    from memspace.origin.ref import Ref

_SORTS = ("relevance", "newest", "oldest")
_KINDS: tuple[str, ...] = ("title", "prompt", "reply", "thinking", "command", "output")
_KINDS += ("tool_call", "tool_result", "edit", "summary")
_MOST_HITS = 1000
_COLOURS = {"failed": "red", "fixed": "green"}
_status_option = click.option(
    "--status",
    metavar="STATUS",
    shell_complete=one_of("success", "failure"),
    help="Only what ended in `success` or `failure`.",
)
_search_options = options.together(
    options.where_options,
    click.option(
        "--kind",
        "--in",
        "kinds",
        multiple=True,
        metavar="KIND",
        shell_complete=one_of(*_KINDS),
        help=f"Match only in {', '.join(_KINDS[:-1])} or {_KINDS[-1]}. Repeats.",
    ),
    _status_option,
    click.option("--exit-code", type=int, metavar="N", help="Only where a command exited with N."),
    click.option("--min-duration", metavar="TIME", help="Only where a command took this long."),
    click.option("--regex", metavar="RE", help="Only records whose redacted text matches (RE2)."),
    click.option("--exclude", multiple=True, metavar="WORDS", help="Leave out what holds this."),
    click.option("--sort", type=click.Choice(_SORTS), default=_SORTS[0], help="The hits' order."),
    click.option("--limit", "-n", type=int, metavar="N", help="How many hits (10)."),
    click.option("--save", metavar="NAME", help="Keep the hits as the set @NAME."),
    click.option(
        "--format",
        "form",
        type=click.Choice(["text", "refs", "md", "timeline"]),
        help="A timeline shows today on every device, unless a query or a time is given.",
    ),
    options.semantic_flag,
    options.viewer_option,
    options.reading_flags,
)
_PATIENCE_SECONDS = 0.1
_COLLECTION_THRESHOLD = 20_000


@click.command(epilog="Example: memspace search connection refused --status failure --since 2d")
@click.argument("query", nargs=-1)
@click.option("--starred", is_flag=True, help="Only starred records and sessions.")
@_search_options
def search(
    query: tuple[str, ...], starred: bool, viewer: str | None, no_sync: bool, **choices: Any
) -> None:
    """Search the history of every device.

    QUERY is plain text: any word may match, and "quoted words" must. With no QUERY, the newest
    records come first.
    """
    memory = open_memory(not no_sync, viewer)
    if starred and not memory.sets.resolve("@starred"):
        raise NotFound("Nothing is starred yet. After a search, use `memspace star 1`.")
    members = memory.sets.resolve_some("@starred") if starred else []
    _search(memory, " ".join(query), members, 10, **choices)


@click.command("filter", epilog="Example: memspace filter @last --status failure")
@click.argument("members", metavar="SET", shell_complete=options.set_names)
@click.argument("query", nargs=-1)
@_search_options
def filter_set(
    members: str, query: tuple[str, ...], viewer: str | None, no_sync: bool, **choices: Any
) -> None:
    """Search within a set: @last, @name, a ref, or - for refs on standard input."""
    from memspace.client.api.sets import is_set

    memory = open_memory(not no_sync, viewer)
    refs = memory.sets.resolve_some(members)
    if not is_set(members):
        memory.show(refs[0], limit=1)  # a ref by itself must exist
    _search(memory, " ".join(query), refs, min(max(10, len(refs)), _MOST_HITS), **choices)


def _explain_nothing(
    memory: "Memory", answer: "Answer | Sessions", sources: tuple[str, ...]
) -> None:
    """An unknown source is no error, since another device may have a plugin for it."""
    from memspace.client.api.results import is_empty

    for source in sources:
        from difflib import get_close_matches

        from memspace.client.api.machine import known_sources

        if (close := get_close_matches(source, known_sources(), 1)) and close != [source]:
            say(f"No source here is called {source!r}. Did you mean `--source {close[0]}`?")
    searched = any(device.origins for device in answer.devices)
    if not searched and is_empty(memory.context) and not memory.privacy.has_forgotten:
        say("Nothing is archived here yet. `memspace sources` shows where history is looked for.")


def _search(
    memory: "Memory",
    query: str,
    within: "list[Ref]",
    usual_limit: int,
    *,
    limit: int | None,
    save: str | None,
    form: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    from memspace.client.api.sets import name_to_save
    from memspace.origin.answer import describe_expansions

    name = save and name_to_save(save)
    if form == "timeline" and not query:
        usual_limit = _MOST_HITS
        if not (filters["since"] or filters["until"] or within):
            filters["since"] = "today"
    limit = usual_limit if limit is None else limit
    answer, missing = memory.search(query, limit=limit, within=within or None, **filters), []
    if within:
        from memspace.client.api.results import missing_members

        missing = missing_members(memory.context, within, answer)
    if name:
        memory.sets.save(name)
    if as_json:
        found = {"hits": answer.hits, "devices": answer.devices, "expanded": answer.expanded}
        print_json(found | {"missing": missing} if within else found)
    elif form == "refs":
        print("".join(f"{hit.ref}\n" for hit in answer.hits), end="")
        output.warn_of_silence(answer.devices)
    elif form == "timeline":
        _print_timeline(answer, limit)
    else:
        (_print_markdown if form == "md" else print_hits)(answer)
    if form in ("refs", "md") and answer.expanded and not as_json:
        say(describe_expansions(answer.expanded))
    output.warn_of_missing(missing)
    if not answer.hits:
        _explain_nothing(memory, answer, filters["sources"])


@click.command(epilog="Example: memspace sessions --here --since yesterday")
@options.where_options
@_status_option
@click.option("--limit", "-n", default=20, metavar="N", help="How many sessions (20).")
@options.reading_flags
def sessions(as_json: bool, no_sync: bool, **filters: Any) -> None:
    """List the latest sessions of every device."""
    memory = open_memory(sync=not no_sync)
    found = memory.sessions(**filters)
    if as_json:
        print_json(found)
        return
    for number, session in enumerate(found.sessions, 1):
        marks = _marks(session.ended, session.secrets)
        failed = f", {session.failures:,} with errors" if session.failures else ""
        size = count(session.records, "record") + failed + ", subagent" * bool(session.parent)
        print(f"{number:>2}  {paint(session.ref, fg='cyan')}  {paint(size, dim=True)}  {marks}")
        print_folded(f"    {paint(session.title)}", 4)
    is_narrowed = any(value for name, value in filters.items() if name != "limit")
    advice = "Try fewer filters." if is_narrowed else "`memspace status` shows what is archived."
    print("" if found.sessions else f"No sessions. {advice}")
    print_devices(found.devices)
    if is_narrowed and not found.sessions:
        _explain_nothing(memory, found, filters["sources"])


@click.command(epilog="Example: memspace origins")
@options.reading_flags
def origins(as_json: bool, no_sync: bool) -> None:
    """List the workspaces that you can search, on every device."""
    found = open_memory(sync=not no_sync).origins()
    if as_json:
        print_json(found.origins)
    elif found.origins:
        rows = [(o.name + " *" * o.current, o.kind, o.detail) for o in found.origins]
        output.print_table(["origin", "kind", "detail"], rows)
    else:
        say("No origins. `memspace status` shows what was found on this machine.")
    output.warn_of_silence(found.devices)


@click.command(epilog="Example: memspace browse connection refused")
@click.argument("query", nargs=-1, metavar="[QUERY]")
@options.no_sync_flag
def browse(query: tuple[str, ...] = (), no_sync: bool = False) -> None:
    """Search and read every device, full screen.

    Press ? in it for the keys.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise MemspaceError("The browser needs a terminal. In a script, use `memspace search`.")
    gc.disable()  # imports make no garbage, and looking through them again would stall typing
    from memspace.client.browser.app import Browser
    from memspace.client.memory import Memory

    gc.freeze()
    gc.set_threshold(_COLLECTION_THRESHOLD)
    gc.enable()
    with Memory(agent=run_by_agent()) as memory:
        browser = Browser(memory, " ".join(query), sync=not no_sync)
        browser.run()
        status = browser.return_code or 0
        if not browser.jobs.stop(_PATIENCE_SECONDS):
            # A silent device or a long sync must not hold up the prompt, and a database cannot be
            # closed under a thread that uses it. A sync that is cut short loses nothing.
            sys.stdout.flush()
            os._exit(status)
    click.get_current_context().exit(status)


def print_hits(answer: "Answer") -> None:
    from memspace.client.text.transcript import OUTDATED, place_of

    for number, hit in enumerate(answer.hits, 1):
        words = hit.verdict, "rewound" * hit.abandoned, "weak match" * hit.weak
        marks = _marks(hit.time, hit.secrets, *words)
        print(f"{number:>2}  {paint(hit.ref, fg='cyan')}  {marks}")
        if place := place_of(hit):
            outdated = f"  {paint(OUTDATED, fg='yellow')}" if hit.outdated else ""
            print(f"    {paint(place, bold=True)}{outdated}")
            print_folded(f"    {_highlighted(hit)}", 4)
        else:
            if hit.heading:
                print_folded(f"    {paint(hit.heading, bold=True)}", 4)
            print_folded(f"    {paint(hit.kind or 'title', dim=True)} {_highlighted(hit)}", 4)
        print()
    if not answer.hits and any(device.is_catching_up for device in answer.devices):
        print("No hits so far. Try again in a moment, or after `memspace sync`.")
    elif not answer.hits:
        print("No hits. Try other words, or fewer filters and quotes.")
    output.print_expansions(answer.expanded)
    print_devices(answer.devices)


def _marks(time: datetime | None, secrets: int, *words: str) -> str:
    marks = [
        paint(describe_age(time), dim=True) if time else "",
        *(paint(word, fg=_COLOURS.get(word, "yellow")) for word in words if word),
        paint(f"{count(secrets, 'secret')} masked", fg="magenta") if secrets else "",
    ]
    return "  ".join(filter(None, marks))


def _highlighted(hit: "Hit") -> str:
    pieces, place = [], 0
    for mark in hit.highlights:
        pieces.append(paint(hit.snippet[place : mark.start]))
        pieces.append(paint(hit.snippet[mark.start : mark.end], fg="yellow", bold=True))
        place = mark.end
    return "".join([*pieces, paint(hit.snippet[place:])])


def _print_markdown(answer: "Answer") -> None:
    from memspace.client.publishing.rendering import inline

    for number, hit in enumerate(answer.hits, 1):
        time = f" {hit.time.astimezone():%Y-%m-%d %H:%M}" if hit.time else ""
        print(f"{number}. {inline(paint(hit.heading or hit.source))}{time}  ")
        print(f"   {inline(paint(hit.snippet or hit.title or hit.source))}  \n   `{hit.ref}`")
    print("", "; ".join(inline(paint(device.describe())) for device in answer.devices), sep="\n")


def _print_timeline(answer: "Answer", limit: int) -> None:
    """In order of time, though each keeps the number that it has in `@last`."""
    from memspace.origin.ranking import timestamp

    numbered = sorted(enumerate(answer.hits, 1), key=lambda pair: timestamp(pair[1].time))
    width = max((len(f"{hit.origin} {hit.source}") for hit in answer.hits), default=0)
    for day, hits in groupby(numbered, lambda p: p[1].time and p[1].time.astimezone().date()):
        print(paint(f"{day:%A %Y-%m-%d}" if day else "Time unknown", bold=True))
        for number, hit in hits:
            time = f"{hit.time.astimezone():%H:%M}" if hit.time else " " * 5
            where = paint(f"{hit.origin} {hit.source}".ljust(width), fg="cyan")
            mark = paint("✗", fg="red") if hit.verdict == "failed" else " "
            lead = f"{number:>4}  {paint(time, dim=True)}  {where} {mark}"
            print_folded(f"{lead} {paint(hit.title)}", width + 16)
        print()
    if not answer.hits:
        print("Nothing happened then. Try --since yesterday.")
    elif len(answer.hits) == limit:
        shown = "1 record is" if limit == 1 else f"{limit} records are"
        print(f"Only {shown} shown. Narrow the time, or raise --limit.")
    output.print_expansions(answer.expanded)
    print_devices(answer.devices)
