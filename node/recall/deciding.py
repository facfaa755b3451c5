"""Finds the decisions in a record, by a table of commitment markers."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import re2
from msgspec.structs import replace

from memspace.node.recall.markers import MARKERS, Marker
from memspace.origin.errors import BadInput
from memspace.origin.plain_text import one_line, plain
from memspace.origin.query import compile_regex
from memspace.origin.recall import Decision
from memspace.origin.record import Record

_LONGEST_SENTENCE = 500

_ASCII_BREAK = re.compile(r"[ \t](?<=[.!?].)(?<!e\.g\..)(?<!i\.e\..)(?<!\bvs\..)[ \t]*")
_BREAK = re.compile(rf"{_ASCII_BREAK.pattern}|(?<=[。！？])")
_FENCE = re.compile(r"\s*(```|~~~|\"\"\")")
_TAG = re.compile(r"\s*<([A-Za-z][\w-]*)[^<>]*>")
_QUOTED = re.compile(
    r"`[^`]*`|\"[^\"]*\"|“[^“”]*”|「[^「」]*」|«[^«»]*»|(?<!\w)['‘][^'‘’]*['’](?!\w)"
)
_NOT_TYPED = re.compile(
    r"""^(?:\ {4}|\t)(?!\s*(?:[-*•]|\d+[.)])\ )   # an indented block
    | ^\s*(?:[>$|+{<]|@@|//|/\*|--\ |\#(?!\#)|\[(?!Image)|=\ |E\ \ |\d+(?::\d|\ *[|→]))
    | \d\d:\d\d:\d\d | \w\.\w+:\d+: | [{};]\s*$ | \b(?:WARN|ERROR|INFO|DEBUG|FATAL|ERR!|TODO|FIXME)
    | \w(?:Error|Warning|Exception): | ^\s*(?:npm\ |note:|help:) | \s(?://|\#)\s
    | (?i:\b(?:error|warning|fatal|hint|deprecated|usage|tip)(?:\[\w+\]|\ \w*\d+)?:)
    | \s{2}[\w@/-]+-[\w-]+$                        # a linter's rule name
    """,
    re.VERBOSE,
)
_INTRODUCES_PASTE = re.compile(
    r"\b(?:logs?|output|errors?|warnings?|trace(?:back)?|readme|docs?|article|post|e-?mail|message"
    r"|comments?|review|issue|ticket|thread|text|file|snippet|guide|says?|said|wrote|prints?|got"
    r"|translate|summari[sz]e|proofread|rewrite|options|alternatives|ideas|examples?)\b"
    r"|日志|报错|输出|文档|翻译",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"[?？][\s!)\"']*$|[吗呢][。！\s]*$|是否|要不要|是不是|为什么|怎么|还是.*好|能不能"
    r"|^\W*(?:(?:so|and|but|ok|also|hmm),? )*(?:why|what|which|who|how|where|whether|is|are|does"
    r"|did|(?:do|can|could|would|will|should|shall|have|when (?:do|did|should)) (?:i|we|you|it))\b",
    re.IGNORECASE,
)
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
_LONGEST_PROMPT = 20_000
"""Of a longer one only this much is read: the rest is pasted, or made by a program."""
_MOST_IN_A_PROMPT = 20
_LONGEST_OPTION = 120
_GATE_BYTES = 32 << 20
_GROUPS = ("chosen", "rejected", "banned")
_REASON = r"[,;，；]|[:.!。！]+(?:\s|$)|\s(?:\(|--?\s|because\b|since\b|so\b)|\s?[—–]"
_END_OF_RULE = re.compile(_REASON, re.IGNORECASE)
_END_OF_OPTION = re.compile(
    rf"{_REASON}|\s(?:for|t?here|everywhere|please|instead|from now on|in (?:new|the|this|all|our)"
    r"|and (?:never|always|don))\b",
    re.IGNORECASE,
)


class Sentence(NamedTuple):
    text: str
    bare: str
    """As long as the text, with quotations blanked so that no marker matches inside one."""


def _statements(prompt: str) -> Iterator[Sentence]:
    for line in _typed_lines(prompt):
        bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line).replace("’", "'")
        if _NOT_TYPED.search(bare):
            continue
        start = 0
        for end in [*(gap.end() for gap in _BREAK.finditer(bare)), len(line)]:
            sentence = Sentence(line[start:end].strip(), bare[start:end].strip())
            start = end
            if not 0 < len(sentence.text) <= _LONGEST_SENTENCE:
                continue
            if not _QUESTION.search(sentence.bare) and not _UNSURE.search(sentence.bare):
                yield sentence


def _typed_lines(prompt: str) -> Iterator[str]:
    """Without fenced and tagged blocks, and the paragraph after a line such as `The log says:`."""
    closing, announced, pasted = "", False, False
    for line in prompt.removeprefix("\ufeff").splitlines():
        if closing:
            closing = "" if closing in line else closing
        elif fence := _FENCE.match(line):
            closing, announced = "" if fence[1] in line[fence.end() :] else fence[1], False
        elif (tag := _TAG.match(line)) and f"</{tag[1]}>" in prompt:
            closing, announced = "" if f"</{tag[1]}>" in line else f"</{tag[1]}>", False
        elif not line.strip():
            pasted = False
        elif announced or pasted:
            announced, pasted = False, True
        else:
            yield line
            last = _BREAK.split(line.rstrip())[-1]
            announced = last.endswith((":", "：")) and _INTRODUCES_PASTE.search(last) is not None


class Decider:
    def __init__(self, configured: Mapping[str, str]) -> None:
        """A configured marker comes first, and replaces the built-in one of its name."""
        self._markers = [Marker(name, pattern) for name, pattern in configured.items() if pattern]
        self._markers += [marker for marker in MARKERS if marker.name not in configured]
        self._gate = _gate(self._markers)

    def decisions(self, record: Record) -> list[Decision]:
        """A subagent's task was written by a model, and what was rewound was taken back."""
        if record.abandoned or record.parent or not self._markers:
            return []
        return [
            Decision(ref=record.ref.at(record.ref.number, number), time=record.time, **found)
            for number, part in enumerate(record.parts, 1)
            if part.kind == "prompt" and not part.recalled
            for found in islice(self._read(part.text), _MOST_IN_A_PROMPT)
        ]

    def _read(self, prompt: str) -> Iterator[dict[str, Any]]:
        prompt = plain(prompt[:_LONGEST_PROMPT])
        breaks = _ASCII_BREAK if prompt.isascii() else _BREAK
        if not self._gate(breaks.sub("\n", prompt.replace("’", "'"))):
            return
        for sentence in dict.fromkeys(_statements(prompt)):
            if self._gate(sentence.bare) and (found := self._match(sentence)):
                yield found

    def _match(self, sentence: Sentence) -> dict[str, Any] | None:
        for marker in self._markers:
            match = compile_regex(f"(?i){marker.pattern}").search(sentence.bare)
            veto = match and marker.unless and compile_regex(f"(?i){marker.unless}")
            if not match or (veto and veto.search(sentence.bare)):
                continue
            spans = {
                name: match.span(group)
                for name, group in match.re.groupindex.items()
                if match.start(group) >= 0
            }
            if _DISTANCING.search(sentence.bare, 0, min(spans.values(), default=match.span())[0]):
                return None  # a supposition, or another's words
            chosen, rejected, banned = map(spans.get, _GROUPS)
            return {
                "text": sentence.text,
                "marker": marker.name,
                "chosen": _option(sentence, chosen, _END_OF_OPTION if rejected else _END_OF_RULE),
                "rejected": _option(sentence, banned, _END_OF_RULE)
                or _option(sentence, rejected, _END_OF_OPTION),
                "ban": banned is not None,
            }
        return None


def with_options(decision: Decision) -> Decision:
    """For one that was recorded, and so needs no marker to count."""
    found = next(decider_for("{}")._read(decision.text), {})
    return replace(decision, **{key: found[key] for key in found.keys() - {"text", "marker"}})


def _gate(markers: Sequence[Marker]) -> Callable[[str], object]:
    """All the markers at once, which turns most prompts away in one pass."""
    options = re2.Options()
    options.log_errors, options.max_mem = False, _GATE_BYTES
    patterns = re2.Set.SearchSet(options)
    for marker in markers:
        patterns.Add(f"(?mi){marker.pattern}")
    try:
        patterns.Compile()
    except re2.error:  # too large together, so each is tried alone
        return bool
    matches: Callable[[str], object] = patterns.Match
    return matches


@lru_cache(maxsize=4)
def decider_for(table: str) -> Decider:
    """`table` is the configured markers as JSON, the form in which an index remembers them."""
    return Decider(json.loads(table))


def check_markers(configured: Mapping[str, str]) -> None:
    """Raises BadInput with a text that starts with the name of the bad one."""
    built_in = [marker.name for marker in MARKERS]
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
