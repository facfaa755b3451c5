"""Where a query's expected and forbidden records came, and the measures of that."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import log2
from statistics import fmean
from typing import Literal

from msgspec import Struct

from memspace.client.evaluation.cases import Case, Target
from memspace.client.evaluation.labels import Score
from memspace.client.memory import Memory
from memspace.origin import notes
from memspace.origin.answer import DeviceState
from memspace.origin.record import Record
from memspace.origin.ref import Ref

DEPTH = 10
"""How many hits are asked for, and judged."""
Read = Callable[[Ref], Sequence[Record]]
"""The record that a ref names, or all those of a session."""


class Surfaced(Struct):
    ref: Ref
    through: Literal["search", "recall"]


class Outcome(Struct):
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
    labels: list[Score] = []
    """Of prompts, decisions and fixes, if the file labels any."""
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


class Trial:
    """One query, asked in its folder."""

    def __init__(
        self, memory: Memory, case: Case, semantic: bool, read: Read | None = None
    ) -> None:
        """Without `read`, hits are read as the asker can."""
        self._asker = asker = memory.varied(cwd=case.folder or memory.cwd)
        self._case, self._semantic = case, semantic
        self._read = read or cache(lambda ref: asker.show(ref).records)
        here = case.folder is not None
        self.answer = asker.search(case.text, here=here, limit=DEPTH, semantic=semantic)

    def outcome(self) -> Outcome:
        case = self._case
        ranks = [self._rank(target) for target in case.expected]
        first = min(filter(None, ranks), default=DEPTH + 1)
        right_session = first == 1 or any(
            self._in_session(t, hit.ref) for t in case.expected for hit in self.answer.hits[:1]
        )
        surfaced = [*self._in_search(first), *self._in_packet()] if case.forbidden else []
        return Outcome(case.text, case.category, ranks, right_session, surfaced)

    def _rank(self, target: Target) -> int | None:
        ranked = enumerate(self.answer.hits, 1)
        return next((n for n, hit in ranked if self._is(target, hit.ref, hit.snippet)), None)

    def _in_search(self, first: int) -> Iterator[Surfaced]:
        """Search keeps a rewound turn on purpose, marked. It only must not beat the answer."""
        for rank, hit in enumerate(self.answer.hits, 1):
            excused = hit.abandoned and hit.source != notes.SOURCE and rank > first
            if not excused and any(self._is(t, hit.ref, hit.snippet) for t in self._case.forbidden):
                yield Surfaced(hit.ref, "search")

    def _in_packet(self) -> Iterator[Surfaced]:
        case, recall = self._case, self._asker.recall
        items = recall(case.text, all_projects=case.folder is None, semantic=self._semantic).items()
        refs = (i.ref for i in items if any(self._is(t, i.ref, i.text) for t in case.forbidden))
        yield from (Surfaced(ref, "recall") for ref in dict.fromkeys(refs))

    def _is(self, target: Target, ref: Ref, shown: str) -> bool:
        if isinstance(target, Ref):
            return target.session == ref.session and target.number in (None, ref.number)
        if isinstance(target, frozenset):
            return any(record.session_id in target for record in self._read(ref.at(ref.number)))
        if _folded(target) in _folded(shown):
            return True
        return ref.number is not None and self._holds(ref.at(ref.number), target)

    def _in_session(self, target: Target, ref: Ref) -> bool:
        if isinstance(target, Ref):
            return target.session == ref.session
        return isinstance(target, str) and self._holds(ref.at(), target)

    def _holds(self, ref: Ref, text: str) -> bool:
        return any(holds(record, text) for record in self._read(ref))


def holds(record: Record, text: str) -> bool:
    """What memspace itself once answered is a quotation, and does not count."""
    wanted = _folded(text)
    return any(wanted in _folded(part.text) for part in record.parts if not part.recalled)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
