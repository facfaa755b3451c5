"""Values as words, for any interface: here, counts, tokens, dollars and shares."""

from typing import Protocol

_EIGHTHS = " ▏▎▍▌▋▊▉"


class Priced(Protocol):
    cost: float | None
    unpriced: int


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def bar(share: float, width: int) -> str:
    whole, eighths = divmod(max(1, round(share * width * 8)), 8)
    return "█" * whole + _EIGHTHS[eighths]


def short(tokens: int) -> str:
    for size, suffix in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if tokens >= size:
            return f"{tokens / size:.1f}{suffix}"
    return str(tokens)


def dollars(totals: Priced) -> str:
    if totals.cost is None:
        return "unpriced"
    amount = f"${totals.cost:,.2f}" if totals.cost >= 0.005 else "<$0.01"
    return f"{amount} + unpriced" if totals.unpriced else amount
