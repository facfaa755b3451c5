"""Tokens and cost across devices, summed in each of the ways that people ask for."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Literal, get_args

from genai_prices import Usage, calc_price
from genai_prices.types import ModelInfo, ModelPrice
from msgspec import Struct

from memspace.client.text import short
from memspace.origin.answer import DeviceState
from memspace.origin.query import one_of
from memspace.origin.reach import Spending

_SAMPLE = 1000

Rates = tuple[float, float, float, float]
"""Dollars for one token of input, output, cache read and cache write."""

_rates: dict[tuple[int, int], Rates] = {}


def cost_of(spending: Spending) -> float | None:
    """In US dollars, at the prices of its time. None if the model's price is not known."""
    model = _model_named(spending.model) if spending.model else None
    if model is None:
        return None
    price = model.get_prices(spending.time or datetime.now(UTC))
    key = id(price), spending.over
    if key not in _rates:
        _rates[key] = _rates_of(price, spending.over + _SAMPLE)
    if not any(_rates[key]):  # listed without prices, which is not the same as free
        return None
    counts = spending.input, spending.output, spending.cache_read, spending.cache_write
    return sum(count * rate for count, rate in zip(counts, _rates[key], strict=True))


@cache
def _model_named(name: str) -> ModelInfo | None:
    """Tools write `anthropic/claude-opus-4.1` or `claude-sonnet-4-5[1m]` for a listed model."""
    bare = re.sub(r"\[.*\]$", "", name.rpartition("/")[2])
    for spelling in (name, bare, bare.replace(".", "-")):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=1), spelling).model
    return None


def _rates_of(price: ModelPrice, size: int) -> Rates:
    """The library takes a millisecond to price one call, so it is asked for rates instead."""

    def dollars(**tokens: int) -> float:
        return float(price.calc_price(Usage(input_tokens=size, **tokens))["total_price"])

    return (
        dollars() / size,
        (dollars(output_tokens=_SAMPLE) - dollars()) / _SAMPLE,
        dollars(cache_read_tokens=size) / size,
        dollars(cache_write_tokens=size) / size,
    )


UNKNOWN = "unknown"
Way = Literal["day", "model", "project", "source", "device"]


class Totals(Struct):
    calls: int = 0
    input: int = 0
    """Without cached tokens."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None
    """US dollars at list prices, for the tokens that have a price. None if none has."""
    unpriced: int = 0
    """Tokens of models whose price is not known."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def size(self, by_cost: bool) -> float:
        return self.cost or 0.0 if by_cost else self.tokens

    def dollars(self) -> str:
        if self.cost is None:
            return "unpriced"
        amount = f"${self.cost:,.2f}" if self.cost >= 0.005 else "<$0.01"
        return f"{amount} + unpriced" if self.unpriced else amount

    def describe_tokens(self) -> str:
        return (
            f"{short(self.input)} input, {short(self.output)} output, "
            f"{short(self.cache_read)} cache read, {short(self.cache_write)} cache write"
        )

    def __add__(self, other: "Totals") -> "Totals":
        costs = [each.cost for each in (self, other) if each.cost is not None]
        return Totals(
            self.calls + other.calls,
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            round(sum(costs), 9) if costs else None,
            self.unpriced + other.unpriced,
        )

    def add(self, spending: Spending, cost: float | None) -> None:
        self.calls += spending.calls
        self.input += spending.input
        self.output += spending.output
        self.cache_read += spending.cache_read
        self.cache_write += spending.cache_write
        if cost is None:
            self.unpriced += spending.tokens
        else:
            self.cost = round((self.cost or 0.0) + cost, 9)


class UsageReport(Struct, kw_only=True, omit_defaults=True):
    total: Totals
    by: dict[str, dict[str, Totals]]
    """For `day`, `model`, `project`, `source` and `device`: days in order, else dearest first."""
    devices: list[DeviceState]
    daily: dict[str, dict[str, Totals]] = {}
    """If one way was asked for by day: each day's groups of that way."""


def summarise(
    spent: Iterable[tuple[str, Spending]], devices: list[DeviceState], daily: str | None = None
) -> UsageReport:
    """`spent` pairs each sum with the device that reported it."""
    total = Totals()
    by: dict[str, dict[str, Totals]] = {way: defaultdict(Totals) for way in get_args(Way)}
    split = [*by].index(one_of(daily, Way, "way to group usage")) if daily else None
    days: dict[str, dict[str, Totals]] = {}
    for device, spending in spent:
        cost = cost_of(spending)
        day = f"{spending.time.astimezone():%Y-%m-%d}" if spending.time else UNKNOWN
        names = day, spending.model or UNKNOWN, spending.project, spending.source, device
        total.add(spending, cost)
        for groups, name in zip(by.values(), names, strict=True):
            groups[name].add(spending, cost)
        if split is not None:
            days.setdefault(day, {}).setdefault(names[split], Totals()).add(spending, cost)
    ordered = {
        way: dict(sorted(groups.items(), key=None if way == "day" else _dearest_first))
        for way, groups in by.items()
    }
    return UsageReport(total=total, by=ordered, devices=devices, daily=days)


def _dearest_first(group: tuple[str, Totals]) -> tuple[float, int]:
    return -(group[1].cost or 0.0), -group[1].tokens
