"""`search`, `filter`, `sessions` and `origins`."""

from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli.completions import one_of, set_names
from memspace.client.cli.options import (
    given_refs,
    json_flag,
    no_sync_flag,
    open_memory,
    options,
    semantic_flag,
    viewer_option,
    where_options,
)
from memspace.client.cli.output import print_json, print_table, say, warn_of_silence

if TYPE_CHECKING:
    from memspace.client.memory import Memory
    from memspace.origin.answer import Answer

_SORTS = ("relevance", "newest", "oldest")
_KINDS: tuple[str, ...] = ("title", "prompt", "reply", "thinking", "command", "output")
_KINDS += ("tool_call", "tool_result", "edit", "summary")
_MOST_HITS = 1000

_status_option = click.option(
    "--status",
    metavar="STATUS",
    shell_complete=one_of("success", "failure"),
    help="Only what ended in `success` or `failure`.",
)


_search_options = options(
    where_options,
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
    semantic_flag,
    viewer_option,
    json_flag,
    no_sync_flag,
)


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
    _search(memory, " ".join(query), 10, within="@starred" if starred else None, **choices)


@click.command("filter", epilog="Example: memspace filter @last --status failure")
@click.argument("members", metavar="SET", shell_complete=set_names)
@click.argument("query", nargs=-1)
@_search_options
def filter_set(
    members: str, query: tuple[str, ...], viewer: str | None, no_sync: bool, **choices: Any
) -> None:
    """Search within a set: @last, @name, a ref, or - for refs on standard input."""
    memory = open_memory(not no_sync, viewer)
    refs = given_refs(memory, [members])
    _search(memory, " ".join(query), min(max(10, len(refs)), _MOST_HITS), within=refs, **choices)


def _explain_nothing(memory: "Memory", answer: "Answer", sources: tuple[str, ...]) -> None:
    """An unknown source is no error, since another device may have a plugin for it."""
    from difflib import get_close_matches

    from memspace.node.sources.plugins import all_sources
    from memspace.origin.notes import SOURCE as NOTE
    from memspace.origin.record import DOCUMENT

    known = [NOTE, DOCUMENT, *(source.name for source in all_sources())] if sources else []
    for source in sources:
        if source not in known and (close := get_close_matches(source, known, 1)):
            say(f"No source here is called {source!r}. Did you mean `--source {close[0]}`?")
    searched = any(device.origins for device in answer.devices)
    if searched or memory.context.peer or memory.history.masked_reader().workspace_ids():
        return
    if memory.privacy.has_forgotten:
        say("Nothing is archived here: the history that was here has been forgotten.")
    else:
        say("Nothing is archived here yet. `memspace sources` shows where history is looked for.")


def _search(
    memory: "Memory",
    query: str,
    usual_limit: int,
    *,
    limit: int | None,
    save: str | None,
    form: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    from memspace.client.api.sets import name_to_save

    name = save and name_to_save(save)
    if form == "timeline" and not query:
        usual_limit = _MOST_HITS
        if not (filters["since"] or filters["until"] or filters["within"]):
            filters["since"] = "today"
    limit = usual_limit if limit is None else limit
    answer = memory.search(query, limit=limit, **filters)
    if not answer.hits:
        _explain_nothing(memory, answer, filters["sources"])
    if name:
        memory.sets.save(name)
    if as_json:
        print_json(answer)
        return
    from memspace.client.cli import forms, listings

    if form == "timeline":
        forms.print_timeline(answer, limit)
    else:
        printers = {"refs": forms.print_refs, "md": forms.print_markdown}
        printers.get(form or "", listings.print_hits)(answer)


@click.command(epilog="Example: memspace sessions --here --since yesterday")
@where_options
@_status_option
@click.option("--limit", "-n", default=20, metavar="N", help="How many sessions (20).")
@json_flag
@no_sync_flag
def sessions(as_json: bool, no_sync: bool, **filters: Any) -> None:
    """List the latest sessions of every device."""
    found = open_memory(sync=not no_sync).sessions(**filters)
    if as_json:
        print_json(found)
        return
    from memspace.client.cli.listings import print_sessions

    print_sessions(found)


@click.command(epilog="Example: memspace origins")
@json_flag
@no_sync_flag
def origins(as_json: bool, no_sync: bool) -> None:
    """List the workspaces that you can search, on every device."""
    found = open_memory(sync=not no_sync).origins()
    if as_json:
        print_json(found.origins)
    elif found.origins:
        rows = [(o.name + " *" * o.current, o.kind, o.detail) for o in found.origins]
        print_table(["origin", "kind", "detail"], rows)
    else:
        say("No origins yet. `memspace status` shows what was found on this machine.")
    warn_of_silence(found.devices)
