"""A typed message as the classifier sees it: its statements, where it stands and what followed."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, takewhile

from memspace.node.recall.cues import cues_in, normal, occurs
from memspace.node.recall.lasting import lasts
from memspace.node.recall.pasting import typed_lines
from memspace.node.recall.sentences import Sentence, one_to_a_line, statements
from memspace.node.recall.wording import Features, in_role, named, runs, tokens_of
from memspace.origin.plain_text import one_line, plain
from memspace.origin.record import Part, Record

_LONGEST_PROMPT = 20_000
"""Of a longer one only this much is read: the rest is pasted, or made by a program."""
_LONGEST_CALL = 20_000
_LONGEST_QUESTION = 500
_BRIEF = 100
_FEWEST_WORDS = 3
_TONE_TOKENS = 160
_OPENING_WORDS = 3
_ASKED = re.compile(r"^ *question: (?:\|\n *)?(.+)", re.MULTILINE)
_IDENTIFIER = re.compile(r"[A-Z_()](?:(?<=[a-z][A-Z_])|(?<=\(\)))")
_REVIEW = r"severity|consider \w+ing|feedback|(?:could|can|may) (?:lead|cause)"
_HOW_TO_BE = re.compile(
    r"\b(?:should|use|prefer|approach|strategy|library|framework|format|database|manager"
    r"|(?:how|where|which \w+(?: \w+)?) (?:do|would) you)\b"
)
_WHAT_NEXT = re.compile(
    r"\b(?:(?:should|shall) i|me to|(?:do|start) (?:next|with|first)|proceed|continue|ready|now"
    r"|plan|prs?|pull request|branch|push|be committed|commits|fix|review|issues?|findings"
    r"|clarify|you (?:see|mean|have))\b"
)
_PERSONAL = frozenset(["we", "we-are", "our", "i", "i-would", "lets"])
_TELLING = frozenset(
    {"chore", "look", "work", "trouble", "moment", "hedge", "was", "told", "could", "wh", "you"}
    | {"did-not", "does-not", "design", "quality", "part", "place", "always", "every", "only"}
    | {"because", "people", "verdict", "think", "no", "not", "instead", "anymore", "here", "drop"}
)
"""The classes of words that say something of a sentence wherever they stand in it."""


class Message:
    """Each thing is worked out when it is first wanted, since most messages are turned away."""

    def __init__(self, text: str, question: str | None = None) -> None:
        self.text = plain(text[:_LONGEST_PROMPT])
        self.is_brief = len(self.text) <= _BRIEF
        self.question = question
        """The agent's, which it answers."""

    @cached_property
    def sentences(self) -> list[Sentence]:
        return list(statements(self.text))

    @cached_property
    def is_all_typed(self) -> bool:
        typed = "".join(line.text for line in typed_lines(self.text))
        return "".join(typed.split()) == "".join(self.text.split())

    def place(self, sentence: Sentence) -> int:
        """From 1, counting pasted ones too, so that it holds when the rules change."""
        return one_to_a_line(self.text[: sentence.start]).count("\n") + 1

    def offered(self) -> Iterator[tuple[Sentence, list[str]]]:
        """Those with a cue, and all of an answer; with the cues."""
        for sentence in self.sentences:
            cues = cues_in(normal(sentence.bare))
            is_cued = cues and sentence.bare.count(" ") + 1 >= _FEWEST_WORDS
            if self.question or (is_cued and lasts(sentence)):
                yield sentence, cues

    def features(self, sentence: Sentence, cues: Sequence[str]) -> Features:
        tokens = tokens_of(normal(sentence.bare))
        kinds = _TELLING.intersection(token.kind for token in tokens)
        facts = [*(f"cue {cue}" for cue in cues), f"cues {min(len(cues), 1)}"]
        facts += [f"tone {each}" for each in self.tone]
        if self.is_brief:  # with nothing around it, a cue is all that there is to go by
            facts += [f"brief {cue}" for cue in cues]
        features = [(2, named(["bias"])), (1, named(facts)), (0.5, named(kinds)), runs(tokens)]
        if self.question:
            asked = normal(self.question)
            is_design = _HOW_TO_BE.search(asked) and not _WHAT_NEXT.search(asked)
            features.append((2, named([f"question of design {bool(is_design)}"])))
            features.append((0.2, in_role("question", tokens_of(asked))))
        return features

    @cached_property
    def tone(self) -> list[str]:
        """What tells a person's own words from a pasted review, a bug report or chores."""
        text = normal(" ".join(each.bare for each in self.sentences))
        kinds = [token.kind for token in tokens_of(text, _TONE_TOKENS)]
        is_personal = not _PERSONAL.isdisjoint(kinds)
        is_formal = sum(each.text.endswith(".") for each in self.sentences) > 1 and not any(
            each.text.partition(" ")[0].isalpha() and each.text.partition(" ")[0].islower()
            for each in self.sentences
        )
        facts = {
            "answer": self.question,
            "formal": is_formal and not is_personal,
            "impersonal": len(kinds) > 25 and not is_personal,
            "identifiers": len(_IDENTIFIER.findall(self.text, 0, 2000)) > 3,
            "review": occurs(_REVIEW, normal(self.text[:2000])),
            "trouble": "trouble" in kinds,
            "looking": "look" in kinds,
            "chores": 8 * (kinds.count("chore") + kinds.count("work")) > len(kinds),
        }
        return [name for name, holds in facts.items() if holds]


def messages(record: Record) -> Iterator[tuple[int, Message]]:
    """With each part's index. A model wrote a subagent's task, and a rewound turn is taken back."""
    if not record.abandoned and not record.parent:
        for index, part in enumerate(record.parts):
            if part.kind == "prompt" and not part.recalled:
                yield index, Message(part.text, _question(record.parts, index))


def setting(record: Record, index: int) -> Features:
    """Where the prompt at that index stands, and what the agent did next."""
    parts = record.parts
    following = list(takewhile(lambda part: part.kind != "prompt", islice(parts, index + 1, None)))
    acts = [part.kind for part in following if part.kind in ("edit", "command", "tool_call")]
    reply = next((part.text for part in following if part.kind == "reply"), "")
    facts = [
        "mid-turn" if index else "first" if record.ref.number == 1 else "later",
        f"first act {acts[0] if acts else None}",
        f"edits {'edit' in acts}",
        f"edits soon {'edit' in acts[:3]}",
        f"asks {'?' in parts[index].text}",
    ]
    if index and parts[index - 1].status == "unknown":
        facts.append(f"rejects {parts[index - 1].kind}")
    opening = in_role("reply", tokens_of(normal(reply[:80]), _OPENING_WORDS))
    return [(0.3, named(facts)), (0.2, opening)]


def questions_of(call: Part) -> list[str]:
    return [_unquoted(each) for each in _ASKED.findall(call.text[:_LONGEST_CALL])]


def _question(parts: Sequence[Part], index: int) -> str | None:
    """Answers follow the call that asked and its result, in the order of the questions."""
    if not index:
        return None
    first = index
    while first and parts[first - 1].kind == "prompt":
        first -= 1
    before = parts[max(first - 2, 0) : first]
    call = next((part for part in reversed(before) if part.kind == "tool_call"), None)
    asked = questions_of(call) if call else []
    answer = parts[index].text[:40]
    if not asked or not any(answer in part.text for part in before):
        return None  # it was typed beside the question, and answers something else
    asked.insert(0, asked[min(index - first, len(asked) - 1)])
    # A remark on an answer, or a skipped question, upsets the order.
    return next((each for each in asked if f'{each}"="{answer}' in before[-1].text), asked[0])


def _unquoted(text: str) -> str:
    with suppress(ValueError):
        text = json.loads(text) if text.startswith('"') else text
    return one_line(text, _LONGEST_QUESTION)
