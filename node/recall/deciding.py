"""Finds the decisions in a record: by markers of clear wordings, and else by the classifier."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import re2
from msgspec.structs import replace

from memspace.node.recall.cues import PLAIN, cues_in, matcher_of, may_hold_cue, normal
from memspace.node.recall.lasting import is_clear_alone, lasts
from memspace.node.recall.markers import DECLARING, MARKERS, OPTIONS, Marker
from memspace.node.recall.messages import Message, messages, setting
from memspace.node.recall.passages import passage
from memspace.node.recall.sentences import Sentence, one_to_a_line
from memspace.node.recall.wording import score, shipped_weights
from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line
from memspace.origin.query import compile_regex
from memspace.origin.recall import Decision
from memspace.origin.record import Record

CLASSIFIER = "classifier"
"""Stands for a marker's name, in a decision and in the config."""
THRESHOLD = 1.75
"""The log-odds from which a message is listed. `make weights` prints what each value gives."""
SURE = 2.75
"""From this, without the bonus, it is fit for the packet."""
UNSURE = "?"
"""Ends the marker of a decision that is not, so that every device can tell."""
_PLAIN_BONUS = 1.0
"""The labelled history has few such statements, so its weights undervalue them."""
_DOUBTED = -1.0
"""Below this, the classifier overrules a marker that is not sure."""
_AMONG_OTHERS = 0.5
"""Below this, it overrules any marker in a long message: tasks and reports have such words too."""
_SHORT, _READ_AT_A_GLANCE = 200, 400
_NEARLY = 0.5
_BELONGS = -1.5
"""From this, a sentence beside a short decision is taken for its reason."""

_UNSURE = re.compile(
    r"\b(?:maybe|perhaps|probably|possibly|not sure|unsure|i guess|wonder(?:ing)?|hypothetically"
    r"|or not|undecided|just kidding|either)\b|也许|可能|或许|如果|假如|假设|要是|考虑|还没",
    re.IGNORECASE,
)
_DISTANCING = re.compile(
    r"\b(?:if|suppose|supposing|imagine|assuming|might|could|would|in theory|consider(?:ing)?"
    r"|thinking|tempted|says?|said|saying|wrote|writes|suggest\w*|recommend\w*|claims?|told|tells?"
    r"|according to|reads|prints?|shows?|complains?|warns?|advice|asked|option \w|alternative\w*"
    r"|example|e\.g|translate|explain|compare|summari[sz]e|titled|called|used to|they|people)\b"
    r"|说|提示|报错|建议|写着|解释|翻译",
    re.IGNORECASE,
)
_MOST_IN_A_PROMPT = 20
_LONGEST_OPTION = 120
_RECOMMENDED = re.compile(r" \(Recommended\)$")
_GROUPS = ("chosen", "rejected", "banned")
_REASON = r"[,;，；]|[:.!。！]+(?:\s|$)|\s(?:\(|--?\s|because\b|since\b|so\b)|\s?[—–]"
_END_OF_RULE = re.compile(_REASON, re.IGNORECASE)
_END_OF_OPTION = re.compile(
    rf"{_REASON}|\s(?:for|t?here|everywhere|please|instead|from now on|in (?:new|the|this|all|our)"
    r"|and (?:never|always|don))\b",
    re.IGNORECASE,
)


Found = dict[Sentence, dict[str, Any]]
"""The fields of a decision, by the words that make it."""


class _Odds(NamedTuple):
    score: float
    bonus: float
    """The part of it that a plain cue gave."""


class Decider:
    def __init__(
        self,
        configured: Mapping[str, str],
        weights: Sequence[int] | None = None,
        threshold: float = THRESHOLD,
    ) -> None:
        """A configured marker comes first, and replaces the built-in one of its name."""
        self._markers = [Marker(name, pattern) for name, pattern in configured.items() if pattern]
        self._markers += [marker for marker in MARKERS if marker.name not in configured]
        self._switched_off = [marker for marker in MARKERS if configured.get(marker.name) == ""]
        self._classifies = configured.get(CLASSIFIER) != ""
        self._candidates = _candidates(self._markers)
        self._weights, self._threshold = weights or shipped_weights(), threshold

    def decisions(self, record: Record) -> list[Decision]:
        made = []
        for index, message, marked, chosen in self._deciding_messages(record):
            found = marked | self._described(message, marked, chosen)
            ref = record.ref.at(record.ref.number, index + 1)
            made += [
                Decision(
                    ref=ref, time=record.time, text=s.text, question=message.question, **found[s]
                )
                for s in _distinct(found)
            ]
        return made

    def has_decisions(self, record: Record) -> bool:
        """Without working out what they say."""
        return any(self._deciding_messages(record))

    def _deciding_messages(
        self, record: Record
    ) -> Iterator[tuple[int, Message, Found, dict[Sentence, _Odds]]]:
        for index, message in messages(record):
            lines = one_to_a_line(message.text)
            marked = self._marked(message) if self._candidates(lines) else {}
            is_cued = self._classifies and (message.question or may_hold_cue(lines))
            chosen = self._chosen(message, marked, record, index) if is_cued else {}
            if marked or chosen:
                yield index, message, marked, chosen

    def _marked(self, message: Message) -> Found:
        found = {}
        for sentence in message.sentences:
            marker, fields = _match(self._candidates(sentence.bare), sentence)
            if marker and (name := self._name_if_it_holds(marker, message, sentence)):
                found[sentence] = {"marker": name, "sentence": message.place(sentence), **fields}
        return found

    def _name_if_it_holds(self, marker: Marker, message: Message, sentence: Sentence) -> str:
        if marker not in MARKERS or marker.name in DECLARING:
            return marker.name
        if not lasts(sentence):
            return ""
        is_short = sum(len(each.text) for each in message.sentences) <= _SHORT
        is_evident = marker.is_sure and (is_short or not sentence.bare.isascii())
        odds = math.inf if is_evident else self._score(message, sentence)
        if odds < (_DOUBTED if is_short else _AMONG_OTHERS):
            return ""
        is_likely = odds >= (_AMONG_OTHERS if is_short else SURE)
        return marker.name + UNSURE * (not (is_likely and _is_plain(message, sentence.text)))

    def _chosen(
        self, message: Message, marked: Found, record: Record, index: int
    ) -> dict[Sentence, _Odds]:
        """The sentences that are enough by themselves, or the best of those that add up to it."""
        offered = [
            (sentence, cues)
            for sentence, cues in islice(message.offered(), _MOST_IN_A_PROMPT)
            if sentence not in marked and not _match(self._switched_off, sentence)[0]
        ]
        if not offered:
            return {}
        around = setting(record, index)
        bonus = {
            sentence: _PLAIN_BONUS * (message.is_brief and not PLAIN.isdisjoint(cues))
            for sentence, cues in offered
        }
        scores = {
            sentence: score(message.features(sentence, cues) + around, self._weights)
            + bonus[sentence]
            for sentence, cues in offered
        }
        chosen = [sentence for sentence in scores if scores[sentence] >= self._threshold]
        together = math.log(sum(map(math.exp, scores.values())))
        if together >= self._threshold and not (chosen or marked):
            chosen = [each for each in scores if scores[each] >= max(scores.values()) - _NEARLY]
        return {sentence: _Odds(scores[sentence], bonus[sentence]) for sentence in chosen}

    def _described(self, message: Message, marked: Found, chosen: dict[Sentence, _Odds]) -> Found:
        found: Found = {}
        taken = set(marked)
        for sentence, odds in chosen.items():
            if sentence not in taken:
                free = [each for each in message.sentences if each not in taken]
                run = passage(
                    message.text, free, sentence, lambda s: self._score(message, s) >= _BELONGS
                )
                taken.update(run)
                text = message.text[run[0].start : run[-1].end]
                is_likely = odds.score - odds.bonus >= SURE and _is_plain(message, text)
                fields = {"marker": CLASSIFIER + UNSURE * (not is_likely), **_options(sentence)}
                if message.question and text == message.text and len(fields) == 1:
                    fields["chosen"] = _RECOMMENDED.sub("", text) if message.is_brief else None
                fields["sentence"] = message.place(sentence)
                found[sentence._replace(text=text, start=run[0].start)] = fields
        return found

    def _score(self, message: Message, sentence: Sentence) -> float:
        """Of its words alone."""
        return score(message.features(sentence, cues_in(normal(sentence.bare))), self._weights)


def _is_plain(message: Message, text: str) -> bool:
    """Nothing around it could change its meaning, or be its real author's."""
    return len(message.text) <= _READ_AT_A_GLANCE and message.is_all_typed and is_clear_alone(text)


def is_sure(decision: Decision) -> bool:
    return not decision.marker.endswith(UNSURE)


def with_options(decision: Decision) -> Decision:
    """For one that was recorded, and so needs no marker to count."""
    for sentence in Message(decision.text).sentences[:1]:
        return replace(decision, **(_match(MARKERS, sentence)[1] or _options(sentence)))
    return decision


def _distinct(found: Iterable[Sentence]) -> list[Sentence]:
    in_order = sorted(found, key=lambda sentence: sentence.start)
    first = {sentence.text: sentence for sentence in reversed(in_order)}
    return [each for each in in_order if first[each.text] is each][:_MOST_IN_A_PROMPT]


def _options(sentence: Sentence) -> dict[str, Any]:
    return _match(OPTIONS, sentence)[1]


def _match(markers: Iterable[Marker], sentence: Sentence) -> tuple[Marker | None, dict[str, Any]]:
    """The first that fits, and the options that it names."""
    for marker in markers:
        match = compile_regex(f"(?i){marker.pattern}").search(sentence.bare)
        veto = match and marker.unless and compile_regex(f"(?i){marker.unless}")
        if not match or (veto and veto.search(sentence.bare)):
            continue
        spans = {
            name: match.span(group)
            for name, group in match.re.groupindex.items()
            if match.start(group) >= 0
        }
        start = min(spans.values(), default=match.span())[0]
        if _UNSURE.search(sentence.bare) or _DISTANCING.search(sentence.bare, 0, start):
            break  # a supposition, or another's words
        chosen, rejected, banned = map(spans.get, _GROUPS)
        return marker, {
            "chosen": _option(sentence, chosen, _END_OF_OPTION if rejected else _END_OF_RULE),
            "rejected": _option(sentence, banned, _END_OF_RULE)
            or _option(sentence, rejected, _END_OF_OPTION),
            "ban": banned is not None,
        }
    return None, {}


def _candidates(markers: Sequence[Marker]) -> Callable[[str], Sequence[Marker]]:
    """Tries all the markers at once, which turns most prompts away in one pass."""
    try:
        matches = matcher_of(f"(?mi){marker.pattern}" for marker in markers)
    except re2.error:  # too large together, so each is tried alone
        return lambda _: markers
    return lambda text: [markers[number] for number in sorted(matches(text) or ())]


@lru_cache(maxsize=4)
def decider_for(table: str) -> Decider:
    """`table` is the configured markers as JSON, the form in which an index remembers them."""
    return Decider(json.loads(table))


def check_markers(configured: Mapping[str, str]) -> None:
    """Raises BadInput with a text that starts with the name of the bad one."""
    built_in = [*(marker.name for marker in MARKERS), CLASSIFIER]
    for name, pattern in configured.items():
        if not pattern and name not in built_in:
            raise BadInput(f"{name}: no such marker to switch off; there are {', '.join(built_in)}")
        try:
            matches_nothing = pattern and compile_regex(pattern).search("")
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
        if matches_nothing:
            raise BadInput(f"{name}: it matches an empty sentence, so it would match them all")
        for group in re2.compile(pattern).groupindex:
            if group not in _GROUPS:
                raise BadInput(f"{name}: no such group as {group}; there are {', '.join(_GROUPS)}")


def _option(
    sentence: Sentence, span: tuple[int, int] | None, ending: re.Pattern[str]
) -> str | None:
    if span is None:
        return None
    start, end = span
    if reason := ending.search(sentence.bare, start + 1, end):
        end = reason.start()
    text = sentence.text[start:end].strip(" *")
    if not sentence.bare[start:end].strip(" *_"):  # all of it is in quotes
        text = text.strip("`\"'“”")
    return one_line(text, _LONGEST_OPTION) or None
