"""`usage`."""

from typing import TYPE_CHECKING, Any

import click

from memspace.client.cli.options import open_memory, reading_flags, where_options
from memspace.client.cli.output import print_devices, print_json, print_table, say
from memspace.client.text import bar, short

if TYPE_CHECKING:
    from memspace.client.api.usage import Totals

_WAYS = ("day", "model", "project", "source", "device")
_MOST_ROWS = 14
_BAR_WIDTH = 16


@click.command(epilog="Example: memspace usage --since 30d --by project")
@where_options
@click.option("--by", "ways", multiple=True, type=click.Choice(_WAYS), help="Only this, in full.")
@reading_flags
def usage(ways: tuple[str, ...], as_json: bool, no_sync: bool, **filters: Any) -> None:
    """Show tokens and cost, across devices.

    Cost is what the tokens would come to at the providers' list prices, whatever plan you are on.
    """
    report = open_memory(sync=not no_sync).usage(**filters)
    if as_json:
        print_json(report)
        return
    total = report.total
    for way in (ways or _WAYS) if total.calls else ():
        rows = list(report.by[way].items())
        shown = rows if ways else rows[-_MOST_ROWS:] if way == "day" else rows[:_MOST_ROWS]
        _print_groups(way, shown)
        print(f"… {len(rows) - len(shown)} more with --by {way}\n" if shown != rows else "")
    spent = f"{total.describe_tokens()}: {total.dollars()}"
    print(spent if total.calls else "No model calls are recorded.")
    print_devices(report.devices)
    if total.unpriced:
        say(f"{short(total.unpriced)} tokens are unpriced: their model's price is not known.")


def _print_groups(way: str, rows: list[tuple[str, "Totals"]]) -> None:
    """Bars show cost, or tokens where some of it is not known."""
    by_cost = not any(totals.unpriced for _, totals in rows)
    most = max(totals.size(by_cost) for _, totals in rows) or 1
    cells = [
        (name, short(totals.tokens), totals.dollars(), bar(totals.size(by_cost) / most, _BAR_WIDTH))
        for name, totals in rows
    ]
    print_table([way, "tokens", "cost", "by cost" if by_cost else "by tokens"], cells)
