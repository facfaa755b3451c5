"""Cuts a prompt into the statements that its author typed: no questions, and nothing pasted."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from memspace.node.recall.pasting import typed_lines

_LONGEST_SENTENCE = 500

_ASCII_BREAK = re.compile(r"[ \t](?<=[.!?].)(?<!e\.g\..)(?<!i\.e\..)(?<!\bvs\..)[ \t]*")
_BREAK = re.compile(rf"{_ASCII_BREAK.pattern}|(?<=[。！？])")
_BRACKETED = re.compile(r"\([^()]*\)")
_QUESTION_OPENING = re.compile(
    r"\W*(?:(?:so|and|but|ok|also|hmm),? )*(?:why|what(?! (?:i|we)\b)|which|who|how(?! about this:)"
    r"|where|whether|is|are|does|did"
    r"|(?:do|can|could|would|will|should|shall|have|when (?:do|did|should)) (?:i|we|you|it))\b",
    re.IGNORECASE,
)
_CHINESE_QUESTION = re.compile(r"[吗呢][。！\s]*$|是否|要不要|是不是|为什么|怎么|还是.*好|能不能")
_QUESTION_CLAUSE = re.compile(
    r"(?:[,;]| -+| ?[—–]|\.{3}) *(?:(?:and|but|so) )?(?:(?:can|could|would|will|should|shall|do) "
    r"(?:i|we|you)|(?:is|does) (?:that|this|it|there)|what|how|why)\b",
    re.IGNORECASE,
)
_LEADS_ON = re.compile(r"\W*(?:if|when|rather than|instead of|given|since|before)\b", re.IGNORECASE)


class Sentence(NamedTuple):
    text: str
    bare: str
    """As long as the text, with quotations blanked so that nothing is found inside one."""
    start: int
    """Where it stands in the prompt."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def statements(prompt: str) -> Iterator[Sentence]:
    """A sentence that turns into a question counts up to there."""
    for offset, line, bare in typed_lines(prompt):
        breaks = _ASCII_BREAK if bare.isascii() else _BREAK
        whole = _BRACKETED.sub(lambda remark: "_" * len(remark[0]), bare)
        for start, end in pairwise([0, *(gap.end() for gap in breaks.finditer(whole)), len(line)]):
            start = end - len(line[start:end].lstrip())
            said = bare[start:end].rstrip()
            if not 0 < len(said) <= _LONGEST_SENTENCE:
                continue
            if _is_question(said):
                turn = _QUESTION_CLAUSE.search(said)
                said = said[: turn.start()].rstrip() if turn else ""
                if not said or _is_question(said) or _LEADS_ON.match(said):
                    continue
            yield Sentence(line[start : start + len(said)], said, offset + start)


def one_to_a_line(prompt: str) -> str:
    """A quick cut, for patterns that look at the start of a sentence."""
    return (_ASCII_BREAK if prompt.isascii() else _BREAK).sub("\n", prompt.replace("’", "'"))


def _is_question(sentence: str) -> bool:
    if sentence.rstrip(" !)\"'").endswith(("?", "？")) or _QUESTION_OPENING.match(sentence):
        return True
    return not sentence.isascii() and _CHINESE_QUESTION.search(sentence) is not None
