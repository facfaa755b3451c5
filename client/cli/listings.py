"""Hits and sessions, for people."""

from datetime import datetime

from memspace.client.cli.output import paint, print_devices, print_folded
from memspace.client.text import count
from memspace.client.text.transcript import OUTDATED, place_of
from memspace.origin.answer import Answer, Hit, Sessions
from memspace.origin.times import describe_age


def print_hits(answer: Answer) -> None:
    for number, hit in enumerate(answer.hits, 1):
        marks = _marks(hit.time, hit.status == "failure", hit.abandoned, hit.secrets)
        print(f"{number:>2}  {paint(hit.ref, fg='cyan')}  {marks}")
        if place := place_of(hit):
            outdated = f"  {paint(OUTDATED, fg='yellow')}" if hit.outdated else ""
            print(f"    {paint(place, bold=True)}{outdated}")
            print_folded(f"    {_highlighted(hit)}", 4)
            print()
            continue
        if not hit.snippet.startswith(hit.title.removesuffix("…")):
            print_folded(f"    {paint(hit.title, bold=True)}", 4)
        print_folded(f"    {paint(hit.kind or 'title', dim=True)} {_highlighted(hit)}", 4)
        print()
    if not answer.hits:
        print("No hits. Try other words, or fewer filters and quotes.")
    print_devices(answer.devices)


def print_sessions(found: Sessions) -> None:
    for number, session in enumerate(found.sessions, 1):
        marks = _marks(session.ended, False, False, session.secrets)
        failed = f", {session.failures:,} failed" if session.failures else ""
        size = count(session.records, "record") + failed + ", subagent" * bool(session.parent)
        print(f"{number:>2}  {paint(session.ref, fg='cyan')}  {paint(size, dim=True)}  {marks}")
        print_folded(f"    {paint(session.title)}", 4)
    print(
        ""
        if found.sessions
        else "No sessions. `memspace sources` shows where they were looked for."
    )
    print_devices(found.devices)


def _marks(time: datetime | None, failed: bool, abandoned: bool, secrets: int) -> str:
    marks = [
        paint(describe_age(time), dim=True) if time else "",
        paint("failed", fg="red") if failed else "",
        paint("rewound", fg="yellow") if abandoned else "",
        paint(f"{count(secrets, 'secret')} masked", fg="magenta") if secrets else "",
    ]
    return "  ".join(filter(None, marks))


def _highlighted(hit: Hit) -> str:
    pieces, place = [], 0
    for mark in hit.highlights:
        pieces.append(paint(hit.snippet[place : mark.start]))
        pieces.append(paint(hit.snippet[mark.start : mark.end], fg="yellow", bold=True))
        place = mark.end
    return "".join([*pieces, paint(hit.snippet[place:])])
