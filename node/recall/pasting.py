"""Tells the lines that a person typed from those they pasted, by look and place. In doubt, pasted.

A fence, a tag or `>` shows where a paste ends. Any other paste runs on until the person's own voice
returns, after the last paragraph that looks pasted.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from memspace.node.recall.cues import matcher_of, occurs

_WRAPS_FROM, _RAGGED = 55, 14
"""The shortest line that a terminal or an editor broke, and how much two such lines differ."""
_WRITE_UP = 250

_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r\n?|\n|$)")
_FENCE = re.compile(r"\s*(```|~~~|\"\"\")")
_TAG = re.compile(r"\s*<([A-Za-z][\w-]*)[^<>]*>")
_QUOTED = re.compile(
    r"`[^`]*`|\"[^\"]*\"|“[^“”]*”|「[^「」]*」|«[^«»]*»"
    r"|'(?<!\w.)[^'‘’]*['’](?!\w)|‘(?<!\w.)[^'‘’]*['’](?!\w)"
)
"""Each choice starts with a plain character, so that `re` skips to the next of them."""
_ITEM = re.compile(r"\s*(?:[-*•]|\w{1,2}[.)]) ")
_is_printed = matcher_of(
    [
        r"^\s*(?:[$%|+{<›»]|@@|//|/\*|-- |#[^#]|\[(?:[^I]|I[^m])|= |E  "
        r"|\d+(?::\d| *[|→])|[-=*]{3} )",
        r"^\s*(?:npm |note:|help:|PS \w:|\S+@\S+[:$ ].*[$%#] |\([\w.-]+\) \S+ ?[$%]|[\w.-]+> )",
        r"^\s*[✅❌⚠ℹ✔✖🔴🟡🟠]|[\x{2500}-\x{259f}\x{2800}-\x{28ff}⏺⎿❯➜●✓✗✘✻✽⏵]",
        r"\S {5,}\S|\S {4,}$|\S\t+\S",  # padded to a column, or to the width of a screen
        r"\d\d:\d\d:\d\d|\w\.\w+:\d+:|[{};]\s*$|\b(?:WARN|ERROR|INFO|DEBUG|FATAL|ERR!|TODO|FIXME)",
        r"\b(?:FAIL|PASS|BLOCKED|NOTICE|IMPORTANT:|REMINDER)|\w(?:Error|Warning|Exception):",
        r"(?i:\b(?:error|warning|fatal|hint|deprecated|usage|tip)(?:\[\w+\]| \w*\d+)?:)",
        r"(?i:\bhook (?:error|feedback|failed|blocked|says|returned)|\bctrl\+\w to |\besc to )",
        r"\s(?://|#)\s|\s{2}[\w@/-]+-[\w-]+$",  # a comment, or a linter's rule name
        r"^(?:User|Human|Assistant|Claude|You|Prompt|Step \d+):|^[a-z]+(?:-[a-z]+)+: ",
    ]
)
_OF_A_REVIEW = (
    r"(?im)^\W{0,8}(?:(?:high|medium|low|critical) (?:severity|priority|risk)|severity\W|P[0-3]\]"
    r"|(?:nit(?:pick)?|suggestion|suggested \w+|recommendation|finding|impact|minor|major|critical"
    r"|potential \w+)(?: \(?[\w-]+\)?)?\**(?::|$)|comment on lines?\b)|(?:^|\. )(?-i:Consider) \w"
)
_SOURCES = (
    r"logs?|output|errors?|warnings?|trace(?:back)?|readme|docs?|article|post|e-?mail|message"
    r"|comments?|review(?:er)?|issues?|ticket|thread|text|file|snippet|guide|says?|said|wrote"
    r"|prints?|printed|got|get|getting|see|seeing|saw|shows?|feedback|findings?|screen|terminal"
    r"|translate|summari[sz]e|proofread|rewrite|options|alternatives|ideas|examples?|regarding|re"
    r"|fix|address|clarify|explain|running|ran|mentioned|suggest\w+|claim\w*|response|result"
)
_POINTS = r"(?<!how about )(?<!do )(?<!like )(?:this|that|these)(?: one| part| bit| line| point)?"
_ANNOUNCES = re.compile(
    rf"(?i)(?:\b(?:{_SOURCES})\b[^.!?]{{0,80}}|\b{_POINTS}(?: (?:is|looks|seems) [\w ]{{1,30}})?"
    r"|(?:日志|报错|输出|文档|翻译).{0,20})[:：]\s*$"
)
_ANNOUNCES_IN_LINE = re.compile(
    rf"(?i)\b(?:{_POINTS}|regarding|re|about|says?|said|wrote|mentioned|feedback|comment|finding"
    r"|review|fix|address|got|get|getting|prints?|shows?|output|message"
    r"|(?:got|received|here's|from) (?:\w+ ){0,3}(?:review|feedback|comment)\w* .{0,80}?) ?: "
)
_ASKS_ABOUT = (
    r"(?im)\bwhat(?:'s| is| does| do you) (?:this|that|it mean|mean)|\bwhat (?:does|is) \w+ mean"
    r"|\bis (?:this|that|it) (?:\w+ )?(?:true|right|correct|valid"
    r"|real|expected|normal|legit|a prob)"
    r"|\bwhy (?:\w+ ){1,3}(?:this|that|say|get|see|getting|seeing)\b|(?:^|\s)<-+ "
    r"|\b(?:fix|address|explain|verify|validate|investigate) (?:this|that|these|it|the above)\b"
    r"|\bwhere (?:\w+ ){1,4}from\b|^\W{0,8}(?:why|really|huh|what|thoughts)\W*\?"
    r"|\b(?:this|that)(?:'s| is) (?:wrong|not (?:true|right|what))|\bi never (?:said|asked)\b"
)
_OWN_VOICE = re.compile(r"(?i:\b(?:i|i'?m|we|we'?re|let'?s|our|please|pls|from now on)\b)|我")
_CASUAL = re.compile(r"[a-z']+,? |(?:No|Yes|Yeah|Ok|OK|Okay|So|Also|Anyway|Hmm)\b|[\u4e00-\u9fff]")
_DESCRIBES = re.compile(r"(?m)(?:^|\. )(?:The|This|If the|When) ")
_CODE_NAME = re.compile(r"[a-z][A-Z]|\w_\w|\(\)")
_UNFINISHED = re.compile(
    r"\b(?:the|an?|of|to|and|or|that|with|for|in|is|are|be|by|as|if|when|should|not|never)$"
)


class Line(NamedTuple):
    start: int
    text: str
    bare: str
    """As long as the text, with quotations blanked so that nothing is found inside one."""


def typed_lines(prompt: str) -> list[Line]:
    paragraphs = list(_paragraphs(prompt))
    bare = "\n".join(line.bare for each in paragraphs for line in each)
    is_review = occurs(_OF_A_REVIEW, bare) or _is_write_up(bare)
    is_asked_about = occurs(_ASKS_ABOUT, bare)
    typed: list[Line] = []
    resumed: list[Line] = []
    in_paste = announced = False
    for paragraph in paragraphs:
        own, ends_pasted = _before_paste(paragraph)
        if (announced and paragraph) or (is_review and not _is_in_own_voice(paragraph)):
            own, ends_pasted = [], True
        elif is_asked_about and own and not _is_in_own_voice(own):
            own = []
        announced = bool(own) and own[-1] == paragraph[-1] and _announces(own[-1])
        if not in_paste:
            typed += own
        elif ends_pasted:
            resumed = []
        elif own and _is_in_own_voice(own) and not (is_review and not _CASUAL.match(own[0].bare)):
            resumed += own
        in_paste = in_paste or ends_pasted
    return typed + resumed


def _is_write_up(text: str) -> bool:
    """Long, about named code, in whole sentences and by nobody: a finding, or a model's account."""
    if len(text) < _WRITE_UP or not _DESCRIBES.search(text) or not _CODE_NAME.search(text):
        return False
    return text.rstrip().endswith(".") and not (_OWN_VOICE.search(text) or _CASUAL.match(text))


def _is_in_own_voice(lines: Sequence[Line]) -> bool:
    """Programs, reviewers and models write in capitals and seldom of themselves."""
    opening = re.split(r"[.!?] |\s<-", lines[0].bare.strip(), maxsplit=1)[0]
    return bool(_CASUAL.match(opening) or _OWN_VOICE.search(opening))


def _announces(line: Line) -> bool:
    return line.bare.rstrip().endswith((":", "：")) and bool(_ANNOUNCES.search(line.bare[-200:]))


def _before_paste(paragraph: list[Line]) -> tuple[list[Line], bool]:
    """Its typed lines, and whether a paste follows them."""
    if (paragraph and paragraph[0].text.startswith(("  ", "\t"))) or _is_wrapped(paragraph):
        return [], True
    for number, line in enumerate(paragraph):
        before = paragraph[:number]
        if before and _announces(before[-1]):
            return before, True
        is_indented = line.text.startswith(("  ", "\t")) and not _ITEM.match(line.text)
        if is_indented or _is_printed(line.bare):
            return before if before and _is_in_own_voice(before) else [], True
        if ": " in line.bare and (lead := _ANNOUNCES_IN_LINE.search(line.bare.rstrip())):
            end = lead.end() - 1
            if line.bare[end:].strip(" _."):  # quotes would show where it ends
                return [*before, Line(line.start, line.text[:end], line.bare[:end])], True
    return paragraph, False


def _is_wrapped(paragraph: Sequence[Line]) -> bool:
    """A prompt's own lines are as long as their sentences, and end where those do."""
    broken = [
        line.text.rstrip()
        for line, following in pairwise(paragraph)
        if len(line.text) >= _WRAPS_FROM and line.text.rstrip()[-1] not in ".!?:。"
        if following.text.lstrip()[:1].islower() and not _ITEM.match(following.text)
    ]
    return any(text[0].isupper() or _UNFINISHED.search(text[-12:]) for text in broken) or any(
        abs(len(one) - len(other)) <= _RAGGED for one, other in pairwise(broken)
    )


def _paragraphs(prompt: str) -> Iterator[list[Line]]:
    """A fenced, tagged or quoted block is an empty one."""
    closing = ""
    lines: list[Line] = []
    for found in _LINE.finditer(prompt):
        line = found[1]
        if closing:
            closing = "" if closing in line else closing
            continue
        if fence := _FENCE.match(line):
            closing = "" if fence[1] in line[fence.end() :] else fence[1]
        elif (tag := _TAG.match(line)) and f"</{tag[1]}>" in prompt:
            closing = "" if f"</{tag[1]}>" in line else f"</{tag[1]}>"
        elif line.strip() and not line.startswith(">"):
            bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line).replace("’", "'")
            lines.append(Line(found.start(1), line, bare))
            continue
        if lines:
            yield lines
        if line.strip():
            yield []
        lines = []
    if lines:
        yield lines
