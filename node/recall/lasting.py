"""Whether words that sound like a decision would still hold, and make sense, in a later session."""

import re

from memspace.node.recall.cues import matcher_of, normal
from memspace.node.recall.sentences import Sentence
from memspace.origin.recall import Decision

_WIDGET = (
    "button|icon|logo|banner|title|heading|label|modal|dialog|popup|tooltip|dropdown|sidebar|navbar"
    "|footer|spinner|arrow|border|background|card|badge|checkbox|placeholder|legend|chart|text|menu"
)
_LOOK = (
    "red|green|blue|yellow|orange|purple|pink|gr[ae]y|white|black|darker|lighter|bigger|smaller"
    r"|larger|wider|narrower|taller|bold|cent(?:er|r)ed|aligned|rounded|\d+ ?px"
)
_ONE_PLACE = "function|method|test|test case|line|loop|block|variable|assertion|call|comment|file"
_A_FUNCTION = (
    r"`?(?:[\w.]+\(\)|test_\w+|Test[A-Z]\w+|(?:get|set|handle|parse|load|fetch|render|create|build"
    r"|update|validate|process|check|run|read|write|save|is|on)(?:[A-Z]|_[a-z])\w+)`?"
)

_is_passing = matcher_of(
    [
        r"\b(?:this|that|the current|my) (?:branch|pr|mr|pull request"
        r"|commit|chat|run|task|ticket)\b",
        r"\b(?:right now|this time|for the moment|at the moment|today|tonight|soon|for this one fix"
        r"|(?:in|for) this session|(?:be|are) (?:\w+ )?(?:done|finished|ready)(?: now| by|\W*$))\b",
        r"^\W*(?:(?:ok|okay|so|and|but),? )*now\b|\bshould (?:now|\w+(?: \w+){0,3} now\W*$)",
        r"\b(?:lets|we can|we should|well) (?:just )?do (?:the|that|this|those|these|your|both)\b",
        r"\b(?:go with|go for|use|take) the (?:simple|easy|easi|quick|clean|proper|minimal|small"
        r"|safe|full|same|new|old)\w* (?:one|fix|way|option|approach|version|solution)\W*$",
        # What a library says of a bad argument.
        r"\bmust (?:all )?(?:not )?(?:be|have) (?:of |the same (?:length|size|shape|type|number)"
        r"|(?:an? )?(?:str|string|int|integers?|number|list|array|dict|object|function|callable"
        r"|iterable|valid|positive|non-\w+|null|none|empty|defined|specified|provided|unique key"
        r"|used within|called (?:in|before|with)|wrapped in|initiali[sz]ed)\b)",
    ]
)
_is_about_one_spot = matcher_of(
    [
        rf"(?i)\b(?:the|this|that) (?:\w+ ){{0,2}}(?:{_WIDGET})s? (?:should|needs?|must|has to)\b",
        rf"(?i)\b(?:be|make (?:it|them|the(?: \w+){{1,3}})) "
        rf"(?:a (?:bit|little) |more )?(?:{_LOOK})\b",
        rf"(?i)\b(?:this|that) (?:{_ONE_PLACE})\b|\b(?:on|at|in) lines? \d",
        r"(?i)\bin the \S+ (?:function|method|test)\W*$|^\W*the \S+ (?:function|method|test) ",
        rf"\b(?:in|inside|[Mm]ake|[Cc]hange|[Rr]ename|[Uu]pdate) {_A_FUNCTION}",
        rf"{_A_FUNCTION} (?:should|needs|must|has to)",
    ]
)
_GENERAL = re.compile(
    r"\b(?:always|never|everywhere|anywhere|every|all|from now on|going forward|convention)\b"
)
_needs_the_talk = matcher_of(
    [
        r"^(?:\W*\w+\b){0,5}?\W*\b(?:it|its|them|they|these|those|both|that one|this one)\b",
        r"\b(?:this|that)(?:\W*$|[,.;]| (?:is|should|as|in|to|too|again|for|with|but|and|way)\b)",
        r"\boption \w\b|^\W*(?:\w+,? ){0,3}(?:[b-d]|\d)[,)]|^\W*(?:\d|\w)[.):] |[:,]\s*$",
        r"\b(?:for now|above|below|the (?:same|other|first|second|latter|former)"
        r"|you (?:said|just))\b",
        r"\b(?:maybe|perhaps|probably|wonder|not sure|i guess|ideally|thinking|also|as well)\b",
        r"\bi think (?:[^wt]|th[ai])|\b(?:have|use|keep|need|want) one (?:per|for|in)\b|https?://",
    ]
)
_ONE_ERRAND = (
    # How this piece of work is to be run or handed in.
    r"^\W*(?:\w+,? ){0,2}?(?:dont|do not|no need to|skip|stop) (?:re)?(?:run|commit|push|merge"
    r"|deploy|touch|change|edit|fix|start|worry|bother)\w*\b"
    r"(?!.* (?:(?:to|on|into) (?:main|master)|secret|credential|\.env))"
    r"|\b(?:yet|for the time being|until|to start with)\b"
    # A change, which is made once.
    r"|\b(?:should|lets|need to|want to|have to) (?:just )?(?:add|remove|delete|rename|move|fix"
    r"|separate|split|extract|refactor|revert|merge|update|implement|investigate|try)\b"
    # A reply to what the agent had just offered.
    r"|^\W*(?:yeah|yes|yep|yup|sure|nah)\b(?!.*\b(?:use|using)\b)"
)
_WHAT_NEXT = (
    r"\b(?:proceed|continue|(?:next|first)(?=\W*$)|now|this (?:pr|branch|commit|session|change|fix)"
    r"|(?:(?:should|shall|can|may) i|me to) (?:also )?(?:commit|push|run|fix|open|start))\b"
)
_STANDING_RULE = (
    r"\b(?:always|never|ever|everywhere|anywhere|from now on|going forward|convention|unless"
    r"|whenever|without|directly|by hand|manually|decided|generated)\b"
)


def lasts(sentence: Sentence) -> bool:
    """Not an order for the moment or about one spot, an error's text, or a remark in brackets."""
    said = normal(sentence.bare)
    if said.startswith("(") or _is_passing(said):
        return False
    return bool(_GENERAL.search(said)) or not _is_about_one_spot(sentence.text)


def still_guides(decision: Decision) -> bool:
    """Whether an agent should be told it unasked: it is more than one errand of its session."""
    said = normal(decision.text)
    if decision.marker == "recorded" or re.search(_STANDING_RULE, said):
        return True
    if decision.question:
        return not re.search(_WHAT_NEXT, normal(decision.question))
    return not re.search(_ONE_ERRAND, said)


def is_clear_alone(text: str) -> bool:
    """It points at nothing outside itself, and is not hedged."""
    return not _needs_the_talk(normal(text))
