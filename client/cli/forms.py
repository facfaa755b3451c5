"""Hits in the forms other than the usual listing."""

from itertools import groupby

from memspace.client.cli.output import paint, print_devices, print_folded, warn_of_silence
from memspace.origin.answer import Answer
from memspace.origin.ranking import timestamp


def print_refs(answer: Answer) -> None:
    for hit in answer.hits:
        print(hit.ref)
    warn_of_silence(answer.devices)


def print_markdown(answer: Answer) -> None:
    from memspace.client.publishing.markdown import inline

    for number, hit in enumerate(answer.hits, 1):
        time = f" {hit.time.astimezone():%Y-%m-%d %H:%M}" if hit.time else ""
        print(f"{number}. {inline(paint(hit.title or hit.source))}{time}  ")
        print(f"   {inline(paint(hit.snippet or hit.title or hit.source))}  \n   `{hit.ref}`")
    print("", "; ".join(inline(paint(device.describe())) for device in answer.devices), sep="\n")


def print_timeline(answer: Answer, limit: int) -> None:
    """In order of time, though each keeps the number that it has in `@last`."""
    numbered = sorted(enumerate(answer.hits, 1), key=lambda pair: timestamp(pair[1].time))
    width = max((len(f"{hit.origin} {hit.source}") for hit in answer.hits), default=0)
    for day, hits in groupby(numbered, lambda p: p[1].time and p[1].time.astimezone().date()):
        print(paint(f"{day:%A %Y-%m-%d}" if day else "Time unknown", bold=True))
        for number, hit in hits:
            time = f"{hit.time.astimezone():%H:%M}" if hit.time else " " * 5
            where = paint(f"{hit.origin} {hit.source}".ljust(width), fg="cyan")
            mark = paint("✗", fg="red") if hit.status == "failure" else " "
            lead = f"{number:>4}  {paint(time, dim=True)}  {where} {mark}"
            print_folded(f"{lead} {paint(hit.title)}", width + 16)
        print()
    if not answer.hits:
        print("Nothing happened then. Try --since yesterday.")
    elif len(answer.hits) == limit:
        shown = "1 record is" if limit == 1 else f"{limit} records are"
        print(f"Only {shown} shown. Narrow the time, or raise --limit.")
    print_devices(answer.devices)
