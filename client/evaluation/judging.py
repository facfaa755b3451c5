"""Where a query's expected and forbidden records came, and the measures of that."""

from collections.abc import Callable, Iterator, Sequence
from math import log2
from statistics import fmean
from typing import Literal

from msgspec import Struct

from memspace.client.evaluation.cases import Case, Target
from memspace.client.memory import Memory
from memspace.origin import notes
from memspace.origin.answer import Answer, DeviceState, Hit
from memspace.origin.record import Record
from memspace.origin.ref import Ref

DEPTH = 10
"""How many hits are asked for, and judged."""
Read = Callable[[Ref], Sequence[Record]]
"""The record that a ref names, or all those of a session."""


class Surfaced(Struct):
    ref: Ref
    through: Literal["search", "recall"]


class Outcome(Struct, kw_only=True):
    text: str
    category: str
    ranks: list[int | None]
    """Where each expected thing first came, from 1; None if it was not among the hits."""
    right_session: bool
    """Whether the first hit is in a session that holds something expected."""
    surfaced: list[Surfaced]


class Measures(Struct, kw_only=True):
    """Means over the queries that expect something."""

    queries: int
    recall_at_1: float
    recall_at_5: float
    recall_at_10: float
    mrr: float
    ndcg_at_10: float
    session_at_1: float


class PartReport(Struct, kw_only=True):
    name: str
    overall: Measures | None
    """None if its queries only forbid."""
    categories: dict[str, Measures]
    overlap: float | None = None
    """The share of one archive's top ten that three devices return too."""
    outcomes: list[Outcome]


class Report(Struct, kw_only=True):
    semantic: bool
    parts: list[PartReport]
    devices: list[DeviceState] = []
    """Those that did not answer some query in full."""
    failures: list[str]
    """Every forbidden hit, and every measure below its baseline."""


def summarise(name: str, outcomes: list[Outcome]) -> PartReport:
    scored = [outcome for outcome in outcomes if outcome.ranks]
    categories = {
        category: measure([outcome for outcome in scored if outcome.category == category])
        for category in dict.fromkeys(outcome.category for outcome in scored)
    }
    overall = measure(scored) if scored else None
    return PartReport(name=name, overall=overall, categories=categories, outcomes=outcomes)


def measure(outcomes: Sequence[Outcome]) -> Measures:
    found = [(list(filter(None, outcome.ranks)), len(outcome.ranks)) for outcome in outcomes]

    def recall(depth: int) -> float:
        return _mean([sum(rank <= depth for rank in ranks) / wanted for ranks, wanted in found])

    return Measures(
        queries=len(outcomes),
        recall_at_1=recall(1),
        recall_at_5=recall(5),
        recall_at_10=recall(DEPTH),
        mrr=_mean([1 / min(ranks) if ranks else 0 for ranks, _ in found]),
        ndcg_at_10=_mean([_ndcg(ranks, wanted) for ranks, wanted in found]),
        session_at_1=_mean([outcome.right_session for outcome in outcomes]),
    )


def _ndcg(ranks: Sequence[int], wanted: int) -> float:
    """One hit may hold several expected things, which is no better than perfect."""
    return min(1.0, _gain(ranks) / _gain(range(1, min(wanted, DEPTH) + 1)))


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / log2(rank + 1) for rank in ranks)


def _mean(values: Sequence[float]) -> float:
    return round(fmean(values), 3)


def within(memory: Memory, folder: str | None) -> Memory:
    """The same memory, as opened in that folder."""
    return memory.varied(cwd=folder or memory.cwd)


def ask(memory: Memory, case: Case, semantic: bool) -> Answer:
    here = case.folder is not None
    return within(memory, case.folder).search(case.text, here=here, limit=DEPTH, semantic=semantic)


class Judge:
    def __init__(self, read: Read, semantic: bool) -> None:
        self._read = read
        self._semantic = semantic

    def judge(self, memory: Memory, case: Case, hits: Sequence[Hit]) -> Outcome:
        ranks = [self._rank(target, hits) for target in case.expected]
        first = min(filter(None, ranks), default=DEPTH + 1)
        right_session = first == 1 or any(
            self._in_session(target, hit.ref) for target in case.expected for hit in hits[:1]
        )
        surfaced = [*self._in_search(case, hits, first), *self._in_packet(memory, case)]
        return Outcome(
            text=case.text,
            category=case.category,
            ranks=ranks,
            right_session=right_session,
            surfaced=surfaced,
        )

    def _rank(self, target: Target, hits: Sequence[Hit]) -> int | None:
        matching = (n for n, hit in enumerate(hits, 1) if self._is(target, hit.ref, hit.snippet))
        return next(matching, None)

    def _in_search(self, case: Case, hits: Sequence[Hit], first: int) -> Iterator[Surfaced]:
        """Search keeps a rewound turn on purpose, marked. It only must not beat the answer."""
        for rank, hit in enumerate(hits, 1):
            excused = hit.abandoned and hit.source != notes.SOURCE and rank > first
            if not excused and any(self._is(t, hit.ref, hit.snippet) for t in case.forbidden):
                yield Surfaced(hit.ref, "search")

    def _in_packet(self, memory: Memory, case: Case) -> Iterator[Surfaced]:
        if not case.forbidden:
            return
        asker, unbounded = within(memory, case.folder), case.folder is None
        items = asker.recall(case.text, all_projects=unbounded, semantic=self._semantic).items()
        refs = (i.ref for i in items if any(self._is(t, i.ref, i.text) for t in case.forbidden))
        yield from (Surfaced(ref, "recall") for ref in dict.fromkeys(refs))

    def _is(self, target: Target, ref: Ref, shown: str) -> bool:
        if isinstance(target, Ref):
            return target.session == ref.session and target.number in (None, ref.number)
        if _folded(target) in _folded(shown):
            return True
        return ref.number is not None and self._holds(ref.at(ref.number), target)

    def _in_session(self, target: Target, ref: Ref) -> bool:
        if isinstance(target, Ref):
            return target.session == ref.session
        return self._holds(ref.at(), target)

    def _holds(self, ref: Ref, text: str) -> bool:
        return any(holds(record, text) for record in self._read(ref))


def holds(record: Record, text: str) -> bool:
    """What memspace itself once answered is a quotation, and does not count."""
    wanted = _folded(text)
    return any(wanted in _folded(part.text) for part in record.parts if not part.recalled)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
