"""The turns of phrase in which people say how things are to be. Many other sentences have one too.

A cue only offers a sentence to the classifier. Patterns are RE2, and see lower-case text without
apostrophes. After a change here, run `make weights`.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

import re2

_SET_BYTES = 32 << 20
_LOOKING_AROUND = re.compile(r"\(\?<?[!=][^()]*\)")
_LEAD = "ok|okay|yes|yeah|yep|no|nah|nope|and|but|also|so|then|please|pls|just|actually|right"
_START = rf"(?:^[^a-z_\n]*|[,;:(—–] ?| -+>? | (?:and|but|so|then) )(?:(?:{_LEAD}),? )*"
_ADVERBS = (
    "(?:(?:just|also|really|only|still|always|definitely|instead|actually|simply|then|all|quite) )*"
)
_SHOULD = "(?:should|shoud|shuld|shoudl|must|ought to)(?:nt| not)?"
_DO_NOT = "(?:dont|do not|doesnt|wont|never)"
_CHORE = (
    "see|know|understand|look|try|test|check|review|discuss|talk|think|investigate|debug|figure"
    "|find|fix|commit|push|merge|rebase|rerun|wait|get back|go back|revert|update|finish|resolve"
    "|address|verify|confirm|double|continue|proceed|worry|bother|deal|spend|probably|mind|forget"
)
_DESIGN = (
    "use|go with|go for|keep|store|save|put|have|make|call|name|drop|stick|stay|treat|default|limit"
    "|cap|remove|replace|separate|split|standardi[sz]e|switch|adopt|support|show|return|sort|allow"
    "|require|avoid|prefix|include|omit|expose"
)
POINTING = (
    r"(?:(?:the|your|my|that|this) (?:first|second|third|fourth|last|other|latter|former|previous"
    r"|suggest\w+|recommend\w+|plan|one)(?: \w+)?|that|this|it|both|option \w|#?[a-d0-9])"
)
"""Names a thing by its place in the talk, which means nothing later."""

_FOR_THE_MOMENT = (
    rf"\b(?:{_SHOULD}|needs?|want|like|have|has|lets) (?:(?:you |us )?to )?{_ADVERBS}(?:{_CHORE})\b"
    rf"|\b{_SHOULD} {_ADVERBS}(?:(?:work|pass)(?: now| fine| again|\W*$)|have (?:been|\w+ed)|we|i"
    r"|be (?:good|fine|there|ok|it|quick|enough|(?!using|stor|keep)\w+ing))\b"
    r"|\b(?:you|we|i) should be able\b|\b(?:want|like) you\b|\bif (?:we|i|you) (?:want|would|need)"
    r"|\b(?:dont|do not|never) (?:worry|bother|mind|know|see|understand|forget|remember|fix)\b"
    r"|\b(?:have a look|make sure|keep (?:going|\w+ing|an eye|in mind)|no \w+(?: \w+)? found)\b"
    rf"|\b(?:go with|go for|use|do|like|prefer) {POINTING}(?: please| then| first| for now)?\W*$"
    r"|\b(?:lets|we) do (?:it|this|that|these|those|them|the same|the rest)\b"
    r"|\busing (?:too|so|way|a lot|up|the wrong)\b|\bwant to (?:break|lose|forget|miss|waste)\b"
    r"|\bshould\b[^.]{0,80} but (?:it|its|i|they|nothing)\b"
    r"|\b(?:maybe|perhaps|suppose|imagine|assuming|says?|said|in theory|wonder\w*|not sure)\b.*"
    r"|^\W*(?:if we (?:use|went|had|switch)|(?:one|another) (?:idea|option)).*|\balways seem"
    r"|\blike to (?:do|make) (?:one|two|three|a few|some|another)\b"
)

CUES = {
    "we-should": rf"\bwe {_SHOULD} \w",
    "should": rf"(?:^\W*|(?:[^e\n]|[^w]e|\wwe) ){_SHOULD} \w",
    "should-be-done": rf"\b{_SHOULD} {_ADVERBS}be {_ADVERBS}"
    r"(?:\w\w+ed|kept|written|sent|held|built)\b",
    "should-do": rf"\b{_SHOULD} (?:only|never|always|{_ADVERBS}"
    rf"(?:{_DESIGN}|live|go|come|run in))\b",
    "has-to": r"\b(?:needs|has to|[^e ] (?:need|have) to) \w|\w\w\w (?:need|have) to \w",
    "we-need": rf"\bwe {_ADVERBS}(?:do )?(?:need|have) to \w",
    "want": rf"\b(?:(?:i|we) {_ADVERBS}(?:want|wanna)|(?:id|wed|i would) {_ADVERBS}like) \w",
    "want-not": rf"\b{_DO_NOT} {_ADVERBS}(?:want|wnat|like|think (?:\w+ ){{1,2}}(?:should|need))\b",
    "no-such-thing": r"\b(?:i|we) (?:dont|do not) (?:want|need|use) (?:[^t ]|t[^oh])",
    "we-use": r"^\W*(?:\w+,? )?(?:we are|were|we) (?:only |always )?(?:use|using) \w",
    "prefer": r"\bprefer|\b(?:id|i would|wed) rather\b",
    "need-not": rf"\b(?:{_DO_NOT} {_ADVERBS}(?:need|care|have to)|no need|rid of|obsolete)\b",
    "no-longer": r"\b(?:no longer|anymore|no more)\b",
    "lets": rf"\blets {_ADVERBS}(?:not )?(?:{_DESIGN}) \S",
    "lets-do": rf"\blets {_ADVERBS}do \S",
    "lets-add": rf"\blets {_ADVERBS}(?:not )?(?:add|change|move|rename|start with|log|set)\b",
    "we-are": rf"\b(?:we are|were|im) {_ADVERBS}(?:not )?(?:using|going with|keeping|dropping"
    r"|moving|switching|sticking|supporting|standardi[sz]ing)\b",
    "we-do": rf"\b(?:we(?: will| wont| can| dont| do not| never)?|well) {_ADVERBS}(?:use|keep|store"
    r"|support|target|deploy|ship|host|allow|write|return|omit|assume|live with|mock|squash|treat"
    r"|show|ask|skip|drop|go with|follow|prefix|name)\b|\b(?:this \w+|we) (?:uses|dont do) \w",
    "order": rf"{_START}(?:use|keep|store|treat|default to|stick|go with|ensure|reject|fail|make"
    r"|put|leave) \S",
    "ban": rf"{_START}(?:(?:dont|do not|never|avoid|stop) \w+ \w|no \w+(?: \w+)?(?:s\b|,| in ))",
    "option": r"^\W*(?:(?:ok|yes|yeah|i think|i like|go with|lets do),? )*(?:option \w|[a-d1-4])\)?"
    r"(?:,| is (?:fine|better|good)|:) ....",
    "verdict": r"\b(?:is|are|its|thats|be|will) (?:\w+ )?(?:enough|acceptable|suffice|sufficient"
    r"|overkill|intentional|by design|too? (?:much|complex|risky|clever)|(?:fine|ok) (?:for|as)"
    r"|better here)\b|\b(?:adds complexity|too? much (?:risk|complexity)|source of truth)\b",
    "belongs": r"\b(?:belongs?|lives?|go|goes|stays?) (?:in|on|under|next to|through|into) ",
    "scope": r"\b(?:only|everywhere)(?: please)?(?:[,.]|$)|\bby default\b"
    r"|^\W*(?:one \w+(?: \w+)? per |(?:all|every|each) \w+ \w+ \w)",
    "contrast": r"\binstead\b|\brather than\b|, not \w",
    "rule": r"\b(?:convention|rule|policy|terminology|naming|in future|whenever|always|decided"
    r"|settled|ideally|in this (?:repo|codebase|project)|the (?:idea|goal|priority) is)\b",
    "if-then": r"^\W*(?:if|when|once) .*(?:,|->| then| we) ",
}
_NAMES = list(CUES)
PLAIN = frozenset(["we-use", "no-such-thing", "should-be-done", "should-do", "lets-do"])
"""Those that make a brief message a plain statement of how things are to be."""


def normal(text: str) -> str:
    return text.lower().replace("'", "").replace("’", "")


def cues_in(sentence: str) -> list[str]:
    """Of normal text. What asks for the next step, expects an outcome or supposes is no cue."""
    found = _matcher()(sentence)
    if found and occurs(_FOR_THE_MOMENT, sentence):
        found = _matcher()(re.sub(_FOR_THE_MOMENT, "~", sentence))
    return [_NAMES[number] for number in found or ()]


def may_hold_cue(lines: str) -> bool:
    """Of a whole prompt, with a sentence on each line."""
    return bool(_matcher()(normal(lines)))


def occurs(pattern: str, text: str) -> bool:
    """As `re` would say. RE2 turns most texts away far sooner, but takes only ASCII for a word."""
    if text.isascii() and text.replace("\n", " ").isprintable() and not _loosely(pattern)(text):
        return False
    return re.search(pattern, text) is not None


@cache
def _loosely(pattern: str) -> Callable[[str], list[int] | None]:
    """Matches wherever the pattern does. RE2 cannot look around."""
    return matcher_of([f"(?m){_LOOKING_AROUND.sub('', pattern)}"])


def matcher_of(patterns: Iterable[str]) -> Callable[[str], list[int] | None]:
    """Tells which of them match, in one pass. Raises `re2.error` if they are too large."""
    options = re2.Options()
    options.log_errors, options.max_mem = False, _SET_BYTES
    together = re2.Set.SearchSet(options)
    for pattern in patterns:
        together.Add(pattern)
    together.Compile()
    matches: Callable[[str], list[int] | None] = together.Match
    return matches


@cache
def _matcher() -> Callable[[str], list[int] | None]:
    return matcher_of(f"(?m){pattern}" for pattern in CUES.values())
