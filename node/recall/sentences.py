"""Cuts a prompt into the statements that its author typed: no questions, and nothing pasted."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from memspace.node.recall.cues import matcher_of

_LONGEST_SENTENCE = 500

_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r\n?|\n|$)")
_ASCII_BREAK = re.compile(r"[ \t](?<=[.!?].)(?<!e\.g\..)(?<!i\.e\..)(?<!\bvs\..)[ \t]*")
_BREAK = re.compile(rf"{_ASCII_BREAK.pattern}|(?<=[。！？])")
_FENCE = re.compile(r"\s*(```|~~~|\"\"\")")
_TAG = re.compile(r"\s*<([A-Za-z][\w-]*)[^<>]*>")
_QUOTED = re.compile(
    r"`[^`]*`|\"[^\"]*\"|“[^“”]*”|「[^「」]*」|«[^«»]*»|(?<!\w)['‘][^'‘’]*['’](?!\w)"
)
_NOT_TYPED_START = re.compile(
    r"""(?:\ {4}|\t)(?!\s*(?:[-*•]|\d+[.)])\ )   # an indented block
    | \s*(?:[>$|+{<❯⎿]|@@|//|/\*|--\ |\#(?!\#)|\[(?!Image)|=\ |E\ \ |\d+(?::\d|\ *[|→]))
    | \s*(?:npm\ |note:|help:)
    """,
    re.VERBOSE,
)
_NOT_TYPED = (
    r"\d\d:\d\d:\d\d|\w\.\w+:\d+:|[{};]\s*$|\b(?:WARN|ERROR|INFO|DEBUG|FATAL|ERR!|TODO|FIXME)"
    r"|\w(?:Error|Warning|Exception):|\s(?://|#)\s"
    r"|(?i:\b(?:error|warning|fatal|hint|deprecated|usage|tip)(?:\[\w+\]| \w*\d+)?:)"
    r"|\s{2}[\w@/-]+-[\w-]+$"  # a linter's rule name
)
_is_not_typed = matcher_of([_NOT_TYPED])
_INTRODUCES_PASTE = re.compile(
    r"\b(?:logs?|output|errors?|warnings?|trace(?:back)?|readme|docs?|article|post|e-?mail|message"
    r"|comments?|review|issue|ticket|thread|text|file|snippet|guide|says?|said|wrote|prints?|got"
    r"|translate|summari[sz]e|proofread|rewrite|options|alternatives|ideas|examples?)\b"
    r"|日志|报错|输出|文档|翻译",
    re.IGNORECASE,
)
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
    for offset, line in _typed_lines(prompt):
        if _NOT_TYPED_START.match(line):
            continue
        bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line).replace("’", "'")
        if _is_not_typed(bare):
            continue
        breaks = _ASCII_BREAK if bare.isascii() else _BREAK
        for start, end in pairwise([0, *(gap.end() for gap in breaks.finditer(bare)), len(line)]):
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


def _typed_lines(prompt: str) -> Iterator[tuple[int, str]]:
    """Without fenced and tagged blocks, and the paragraph after a line such as `The log says:`."""
    closing, announced, pasted = "", False, False
    for found in _LINE.finditer(prompt):
        line = found[1]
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
            yield found.start(1), line
            if line.rstrip().endswith((":", "：")):
                announced = bool(_INTRODUCES_PASTE.search(_BREAK.split(line.rstrip())[-1]))
