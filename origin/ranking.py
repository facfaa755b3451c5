"""Ranks many devices' candidates as one archive would, from their summed statistics.

A record's score is BM25 of each word's best field and a share of its others, plus BM25 of its whole
session, plus points for words that stand together, for holding the query verbatim and
for being from a date that the query mentions. `fused` adds what it means, if that was asked for.
Fields are joined as tantivy can join them, rather than by BM25F, so that the candidates it picks
are the ones that win. The weights are tuned on `benchmarks/labels/development.toml`.

Models differ in what they call similar, so a similarity counts by how far it stands out from all
the others under the same model, in standard deviations. Devices that share a model pool their sums,
and so rank as one archive.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from math import inf, log, sqrt
from typing import NamedTuple
from unicodedata import normalize

from msgspec.structs import replace

from memspace.origin.answer import Answer, DeviceState, Expansions
from memspace.origin.query import Query
from memspace.origin.reach import Candidate, SearchReply, Statistics, Term
from memspace.origin.times import horizon, mentioned_periods

RECORD_POINTS = 0.9
SESSION_POINTS = 2.5
"""Keyword points for each standard deviation."""

_NARROWEST = 0.01
_FARTHEST = 10.0
_CLOSEST = 1.01
"""A cosine, with room for rounding."""
_PEERS = 3


class Scale:
    """Of the similarities under one model."""

    def __init__(self, parts: Sequence[Statistics]) -> None:
        vectors = sum(part.vectors for part in parts)
        self._mean = sum(part.similarity_sum for part in parts) / vectors
        variance = sum(part.similarity_squares for part in parts) / vectors - self._mean**2
        self._spread = sqrt(max(variance, _NARROWEST**2))

    def score(self, own: float, session: float | None) -> float:
        session = own if session is None else session
        return RECORD_POINTS * self.standard(own) + SESSION_POINTS * self.standard(session)

    def standard(self, similarity: float) -> float:
        return max(-_FARTHEST, min((similarity - self._mean) / self._spread, _FARTHEST))


def fused(keywords: Sequence[float], meanings: Sequence[float | None]) -> list[float]:
    """A record with no vector is taken to mean as much as those whose keywords score like its own.

    Otherwise a device without vectors would lose to every device with them.
    """
    pairs = list(zip(keywords, meanings, strict=True))
    known = sorted((score, meaning) for score, meaning in pairs if meaning is not None)

    def expected(score: float) -> float:
        place = bisect_left(known, (score,))
        alike = known[max(0, place - _PEERS) : place + _PEERS]
        alike.sort(key=lambda pair: abs(pair[0] - score))
        meanings = [meaning for _, meaning in alike[:_PEERS]]
        return sum(meanings) / len(meanings) if meanings else 0.0

    return [score + (expected(score) if meaning is None else meaning) for score, meaning in pairs]


FIELDS = ("title", "prompt", "reply", "thinking", "command", "edit", "output")
"""Part of the wire contract: lengths and frequencies travel in this order.

`edit` has tools' results too, since both are mostly the text of files.
"""
FIELD_WEIGHTS = (1.27, 1.42, 1.0, 0.6, 0.59, 0.41, 0.77)
TELLING = ("title", "prompt", "reply", "command")
"""A word's rarity is counted in these. Agents read the same files in session after session."""
OTHER_FIELDS = 0.15
"""How much a term's further fields add to its best one."""
SATURATION = 1.2
LENGTH_PENALTY = 0.8
LONGEST_TYPICAL = 8000
"""Characters. Without a cap, a flood of huge prompts would make huge look normal."""
SESSION_WEIGHT = 0.22
BREVITY_WEIGHT, LONG_SESSION = 0.12, 30
"""A long session has more chances to match by accident. A shorter one gains, by the logarithm."""
NEIGHBOUR_WEIGHT = 0.95
SNIPPET_WEIGHT = 0.21
VERBATIM_WEIGHT = 3.0
"""More than scattered words can score."""
VERBATIM_FAILURE_WEIGHT = 4.5
"""In a turn that failed, it is the error itself and not the code that raises it."""
STRONG_KEYWORDS = 1.3
"""Points for each of the query's own. Four in five hits on unrelated questions score less."""
STRONG_SIMILARITY, STRONG_DEVIATIONS = 0.5, 2.5
DATE_POINTS = 2.4
ABANDONED_WEIGHT = 0.5
FURTHER_TURN_WEIGHT = 0.85
GUESS_WEIGHT, FORM_WEIGHT = 0.6, 0.5
"""Of a word that completes or corrects the query's, and of another form of it."""
RARE = 2
"""A word that more records hold is taken as it was typed."""
LIKELIER = 10
"""A correction must be so many times as common as the word itself."""
MOST_ALSO = 8

_REPLY, _COMMAND = FIELDS.index("reply"), FIELDS.index("command")
_WORDS = re.compile(r"[\w ]{1,80}")
_LAST_DIGIT = 0.0001
_HEAVIEST_TERM = 4.0
_MOST_RECORDS = 10**9
_ALL_TIME = 10**12
"""Seconds: more than lie between any two dates."""


class TermWeight(NamedTuple):
    """What a term counts for in a record, and in a session."""

    record: float
    session: float


def rarity(holders: int, among: int) -> float:
    return log(1 + (max(among, holders) - holders + 0.5) / (holders + 0.5))


def typical_length(characters: int, records: int) -> float:
    return min(max(1, characters) / max(1, records), LONGEST_TYPICAL)


def density(count: float, relative_length: float) -> float:
    return count / (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length)


def presence(amount: float) -> float:
    """1 for one occurrence in a text of typical length, and ever less for each further one."""
    return amount * (SATURATION + 1) / (amount + SATURATION)


class Scorer:
    def __init__(self, statistics: Sequence[Statistics], query: Query) -> None:
        self._records = sum(part.records for part in statistics)
        self._sessions = sum(part.sessions for part in statistics)
        self._holders: Counter[str] = Counter()
        self._expanded_holders: Counter[str] = Counter()
        self._uncounted: set[str] = set()
        for term in (term for part in statistics for term in part.terms):
            self._holders[term.text] += term.records
            self._expanded_holders[term.text] += max(term.records, term.expanded_records)
            if term.sessions is None:
                self._uncounted.add(term.text)
        counted = [part for part in statistics if part.field_lengths]
        self._typical_lengths = [
            typical_length(
                sum(part.field_lengths[field] for part in counted),
                sum(part.field_records[field] for part in counted),
            )
            for field in range(len(FIELDS))
        ]
        self._typical_session = max(1, self._records) / max(1, self._sessions)
        self.periods = mentioned_periods(query.text)
        by_model: dict[str | None, list[Statistics]] = defaultdict(list)
        for part in statistics:
            if query.semantic and part.model is not None and part.vectors:
                by_model[part.model].append(part)
        self.scales = {model: Scale(parts) for model, parts in by_model.items()}

    def weights(self, terms: Iterable[Term]) -> list[TermWeight]:
        weights = [(t, t.weight * rarity(self._holders[t.text], self._records)) for t in terms]
        return [TermWeight(w, w * (term.text not in self._uncounted)) for term, w in weights]

    def expanded_weight(self, term: Term) -> TermWeight:
        share = GUESS_WEIGHT if term.guessed else FORM_WEIGHT
        weight = share * term.weight * rarity(self._expanded_holders[term.text], self._records)
        return TermWeight(weight, weight * (term.text not in self._uncounted))

    def is_misguessed(self, term: Term, replies: Sequence[SearchReply]) -> bool:
        """One device lacks a word that the others know, so one archive would not have guessed."""
        if not term.guessed or (held := self._holders[term.text]) > RARE:
            return term.guessed
        if any(each.startswith(term.word) for each in term.also) or term.records == held > 0:
            return False
        elsewhere = sum(
            number in _held(candidate) and number not in candidate.expanded
            for reply in replies
            for number, other in enumerate(reply.statistics.terms)
            if other.text == term.text and not other.guessed
            for candidate in reply.candidates
        )
        return self._expanded_holders[term.text] - held < LIKELIER * max(held, elsewhere)

    def score(self, candidate: Candidate, weights: Sequence[TermWeight]) -> float:
        best, every = [0.0] * len(weights), [0.0] * len(weights)
        for place, count in enumerate(candidate.frequencies):
            if count:
                term, field = divmod(place, len(FIELDS))
                length = candidate.lengths[field] / self._typical_lengths[field]
                amount = FIELD_WEIGHTS[field] * presence(density(count, length))
                best[term], every[term] = max(best[term], amount), every[term] + amount
        worth = [term.record for term in weights]
        total = sum(
            term * (most + OTHER_FIELDS * (summed - most))
            for term, most, summed in zip(worth, best, every, strict=True)
        )
        total += NEIGHBOUR_WEIGHT * sum(min(worth[n], worth[n + 1]) for n in candidate.neighbours)
        total += SNIPPET_WEIGHT * sum(worth[n] for n in candidate.together)
        quoting = VERBATIM_FAILURE_WEIGHT if candidate.hit.status == "failure" else VERBATIM_WEIGHT
        total += quoting * candidate.verbatim * sum(worth)
        total += self.session_score(
            candidate.session_frequencies, candidate.session_records, weights
        )
        total += self.date_score(candidate.hit.time)
        return total * ABANDONED_WEIGHT if candidate.hit.abandoned else total

    def is_strong(
        self, candidate: Candidate, weights: Sequence[TermWeight], score: float, model: str | None
    ) -> bool:
        """Whether it holds all of the query close together, enough of it well, or its meaning."""
        held = _held(candidate)
        is_close = len(held) < 2 or candidate.neighbours or sum(candidate.lengths) < LONGEST_TYPICAL
        if is_close and len(held) == len(weights):
            return True
        if score >= STRONG_KEYWORDS * sum(term.record for term in weights):
            return True
        similarity = candidate.similarity or 0
        is_similar = model in self.scales and similarity >= STRONG_SIMILARITY
        return is_similar and self.scales[model].standard(similarity) >= STRONG_DEVIATIONS

    def session_score(
        self, counts: Sequence[int], records: int, weights: Sequence[TermWeight]
    ) -> float:
        damping = SATURATION / density(1, records / self._typical_session)
        brevity = BREVITY_WEIGHT * log(LONG_SESSION / min(records or 1, LONG_SESSION))
        most, total = SESSION_WEIGHT * (SATURATION + 1), 0.0
        for term, count in zip(weights, counts, strict=False):
            if count:  # `presence`, written out: this runs for hundreds of sessions in a search
                total += term.session * (most * count / (count + damping) + brevity)
        return total

    def meaning_score(self, candidate: Candidate, model: str | None) -> float | None:
        if candidate.similarity is None or model not in self.scales:
            return None
        score = self.scales[model].score(candidate.similarity, candidate.session_similarity)
        return min(score, score * ABANDONED_WEIGHT) if candidate.hit.abandoned else score

    def date_score(self, time: datetime | None) -> float:
        if time is None or not self.periods:
            return 0.0
        return DATE_POINTS * max(period.closeness(time) for period in self.periods)


def merge(replies: Sequence[SearchReply], query: Query, devices: list[DeviceState]) -> Answer:
    """The best hits of all the replies."""
    best = ranked(replies, query)[: query.limit]
    hits = [replace(each.hit, score=score, weak=not strong) for score, strong, each in best]
    terms = [term for reply in replies for term in reply.statistics.terms if term.also]
    if terms:
        scorer = Scorer([reply.statistics for reply in replies], query)
        terms = [term for term in terms if not scorer.is_misguessed(term, replies)]
    return Answer(hits, devices, expansions(terms, query))


def expansions(terms: Iterable[Term], query: Query) -> Expansions:
    """Only a few plain words for each of the query's, whatever a peer sends."""
    found: Expansions = {}
    said = " ".join(["", *re.findall(r"[^\W_]+", normalize("NFC", query.text).lower()), ""])
    for term in terms:
        also = [*found.get(term.word, ()), *filter(_WORDS.fullmatch, term.also)]
        if also and f" {term.word} " in said:
            found[term.word] = [*dict.fromkeys(also)][:MOST_ALSO]
    return found


def ranked(replies: Sequence[SearchReply], query: Query) -> list[tuple[float, bool, Candidate]]:
    """Each with its score and whether it is strong; the newest first among equals.

    A record held twice goes to the earlier reply.
    """
    scorer = Scorer([reply.statistics for reply in replies], query)
    found: dict[str, Candidate] = {}
    keywords: dict[str, float] = {}
    meanings: dict[str, float | None] = {}
    strong: dict[str, bool] = {}
    gains: dict[str, float] = {}
    for reply in replies:
        terms, model = reply.statistics.terms, reply.statistics.model
        exact = scorer.weights(terms)
        misguessed = {n for n, term in enumerate(terms) if scorer.is_misguessed(term, replies)}
        for candidate in reply.candidates:
            if wrong := misguessed.intersection(candidate.expanded):
                candidate = _without(candidate, wrong)
                if not any(candidate.frequencies) and candidate.similarity is None:
                    continue
            weights = [*exact]
            for number in candidate.expanded:
                weights[number] = scorer.expanded_weight(terms[number])
            if (key := candidate.identity) not in found:
                found[key], keywords[key] = candidate, scorer.score(candidate, weights)
                if candidate.expanded:
                    bare = _without(candidate, candidate.expanded)
                    own = scorer.score(bare, exact) if any(bare.frequencies) else -inf
                    gains[key] = max(0.0, keywords[key] - own)
            if meanings.get(key) is None:
                meanings[key] = scorer.meaning_score(candidate, model)
            if not strong.get(key):
                strong[key] = scorer.is_strong(candidate, weights, keywords[key], model)
    scores = _varied(fused([*keywords.values()], [*meanings.values()]), [*found.values()])
    if gains:
        scores = _exact_first(scores, [*found.values()], gains)
    scored = zip(scores, strong.values(), found.values(), strict=True)
    best = sorted(scored, key=lambda s: (-s[0], -timestamp(s[2].hit.time)))
    if query.sort == "newest":
        best.sort(key=lambda s: -timestamp(s[2].hit.time))
    elif query.sort == "oldest":
        best.sort(key=lambda s: s[2].hit.time.timestamp() if s[2].hit.time else 0.0)
    return best


def best_of(reply: SearchReply, query: Query, most: int) -> list[Candidate]:
    """The best with this device's guesses and without, since the asker may know the word."""
    best = [each.identity for *_, each in ranked([reply], query)[:most]]
    if guessed := {n for n, term in enumerate(reply.statistics.terms) if term.guessed}:
        bare = (_without(each, guessed.intersection(each.expanded)) for each in reply.candidates)
        typed = replace(reply, candidates=[each for each in bare if any(each.frequencies)])
        best += (each.identity for *_, each in ranked([typed], query)[:most])
    whole = {each.identity: each for each in reply.candidates}
    return [whole[identity] for identity in dict.fromkeys(best)]


def _held(candidate: Candidate) -> set[int]:
    return {place // len(FIELDS) for place, count in enumerate(candidate.frequencies) if count}


def _without(candidate: Candidate, terms: Collection[int]) -> Candidate:
    counts, by_session = enumerate(candidate.frequencies), enumerate(candidate.session_frequencies)
    return replace(
        candidate,
        frequencies=[count * (place // len(FIELDS) not in terms) for place, count in counts],
        session_frequencies=[count * (term not in terms) for term, count in by_session],
        neighbours=[n for n in candidate.neighbours if n not in terms and n + 1 not in terms],
        together=[n for n in candidate.together if n not in terms],
        expanded=[n for n in candidate.expanded if n not in terms],
    )


def _exact_first(
    scores: list[float], candidates: Sequence[Candidate], gains: dict[str, float]
) -> list[float]:
    """What a hit gains by other words never lifts it over one that holds the same as typed."""
    lowest: dict[frozenset[int], float] = {}
    for place in sorted(range(len(scores)), key=lambda place: len(candidates[place].expanded)):
        candidate, score = candidates[place], scores[place]
        held = _held(candidate)
        if candidate.expanded:
            ceiling = min((low for typed, low in lowest.items() if typed >= held), default=inf)
            floor = score - gains[candidate.identity]
            scores[place] = score = round(max(floor, min(score, ceiling - _LAST_DIGIT)), 4)
        typed = frozenset(held.difference(candidate.expanded))
        lowest[typed] = min(score, lowest.get(typed, inf))
    return scores


def _varied(scores: list[float], candidates: Sequence[Candidate]) -> list[float]:
    """An agent at work says the same in turn after turn, so a session's further turns give way."""
    sized = (each for each in candidates if each.lengths)
    earlier = {c.hit.ref.session: 0 for c in sized if c.lengths[_REPLY] and c.lengths[_COMMAND]}
    for place in sorted(range(len(scores)), key=lambda place: -scores[place]):
        if (session := candidates[place].hit.ref.session) in earlier:
            scores[place] -= abs(scores[place]) * (1 - FURTHER_TURN_WEIGHT ** earlier[session])
            earlier[session] += 1
    return [round(score, 4) for score in scores]


def timestamp(time: datetime | None) -> float:
    """For putting the newest first. What has no time, or one in the future, counts as oldest."""
    if time is None:
        return 0.0
    return time.timestamp() - (_ALL_TIME if time > horizon() else 0)


def is_coherent(reply: SearchReply) -> bool:
    """Whether a peer's numbers could be true, so that they cannot break or skew the merge."""
    counts = reply.statistics
    terms, sized = len(counts.terms), len(FIELDS) if counts.terms else 0
    similarities = (s for c in reply.candidates for s in (c.similarity, c.session_similarity))
    return (
        0 <= counts.sessions <= counts.records <= _MOST_RECORDS
        and 0 <= counts.vectors <= counts.records
        and abs(counts.similarity_sum) <= counts.vectors * _CLOSEST
        and 0 <= counts.similarity_squares <= counts.vectors * _CLOSEST
        and all(similarity is None or abs(similarity) <= _CLOSEST for similarity in similarities)
        and len(counts.field_records) == len(counts.field_lengths) == sized
        and all(0 <= records <= counts.records for records in counts.field_records)
        and all(length >= 0 for length in counts.field_lengths)
        and all(0 <= (t.sessions or 0) <= t.records <= counts.records for t in counts.terms)
        and all(0 <= t.expanded_records <= counts.records for t in counts.terms)
        and all(0 <= t.weight <= _HEAVIEST_TERM for t in counts.terms)
        and all(
            len(c.lengths) == sized
            and len(c.frequencies) == terms * len(FIELDS)
            and len(c.session_frequencies) in (0, terms)
            and len(c.neighbours) <= terms
            and all(0 <= term < terms - 1 for term in c.neighbours)
            and c.together == sorted({*c.together} & {*range(terms)})
            and c.expanded == sorted({*c.expanded} & {*range(terms)})
            and 0 <= c.verbatim <= 1
            and min([c.session_records, *c.lengths, *c.frequencies, *c.session_frequencies]) >= 0
            for c in reply.candidates
        )
    )
