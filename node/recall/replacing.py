"""Whether a later decision takes the place of an earlier one, going by their words."""

import re

from memspace.origin.recall import Decision

_WORD = re.compile(r"\w+(?:['.+#-]\w+)*[+#]*")
_FILLER = re.compile(
    "a|actually|after|again|all|also|always|an|and|any|anymore|are|be|but|by|can|do|does|everywhere"
    "|from|go|going|here|i|i'd|instead|is|it|it's|just|keep|let's|lets|longer|more|must|need|now|of"
    "|ok|okay|on|only|our|please|project|repo|shall|should|so|that|the|them|then|this|use|used"
    "|using|want|we|we'll|we're|will|with|yeah|yes|you"
)
_NEGATION = re.compile(r"\b(?:no|not|never|dont|stop|avoid|without)\b|n't\b")
_REASON = re.compile(r"[,;.!] | (?:because|since|so|instead|rather|-+) | ?[—–(]")
_OPENING = re.compile(r"^(?:(?:no|ok|okay|yes|yeah|actually|change of plans?)[,.:!]? )+(?=\w)")
_CORRECTS = re.compile(
    r"(?i)^\W*(?:no[,.]|nope\b|actually\b(?!.*\b(?:also|too|as well)\b))"
    r"|\b(?:instead(?! of)|change of plans?|changed my mind|on second thought|switch(?:ing)? to)\b"
)
_AMOUNT = re.compile(r"^\D*\b(?:be|is|(?:limit|cap|set|default)\w*\b\D* (?:to|at)) \d\S*(?: \w+)?$")
"""A thing has one value, while a number in its name makes it another thing."""
_PURPOSE = re.compile(r"\b(?:use|using|go with|going with|switch(?:ing)? to) .+ (?:for|as) (.+)")
_SCOPE = re.compile(r" for ([^,;.!]+)")
_PLACE = re.compile(r"(.+ (?:should|must|will|go|goes|lives?|are|is)\b.*) (as|in|into|to|under) .+")
_TAKES_OUT = re.compile(
    r"(?:^|[.,:!] |\b(?:let'?s|please|we|can you|now|and) )(?:(?:remove|drop|get rid of|rip out"
    r"|stop using|no longer use|(?:move|switch|migrate) (?:away from|off)|revert) ([^,;.!?]+)"
    r"|(?:replace|swap|(?:switch|migrate|move) from) ([^,;!?]+?) (?:with|for|by|to) )"
)


def undoes(request: str, earlier: Decision) -> bool:
    """An order to take out what was chosen, which need not sound like a decision."""
    taken = (_words(one or other) for one, other in _TAKES_OUT.findall(request.casefold()))
    return any(words and words <= _wanted(earlier) for words in taken)


def replaces(later: Decision, earlier: Decision) -> bool:
    if later.question or earlier.question:
        if _words(later.question or "") == _words(earlier.question or ""):
            return True
    elif _same_matter(_rule(later), _rule(earlier), bool(_CORRECTS.search(later.text))):
        return True
    scopes = [_words(found[1]) for each in (later, earlier) if (found := _SCOPE.search(each.text))]
    if len(scopes) == 2 and all(scopes) and scopes[0].isdisjoint(scopes[1]):
        return False
    rejected, allowed = _words(later.rejected or ""), _words(later.chosen or "")
    is_allowed_again = bool(allowed) and earlier.ban and allowed == _words(earlier.rejected or "")
    return is_allowed_again or (bool(rejected) and rejected <= _wanted(earlier))


def _wanted(decision: Decision) -> set[str]:
    is_against = decision.rejected or _forbids(decision)
    return _words(decision.chosen or ("" if is_against else _rule(decision)))


def _same_matter(later: str, earlier: str, corrects: bool) -> bool:
    """The same rule, its opposite or another amount. Two tools or places may both be wanted."""
    words, earlier_words = _words(later), _words(earlier)
    if words and words == earlier_words:
        return True
    if _NEGATION.search(later) or _NEGATION.search(earlier):
        return False  # two bans can both hold
    if words & earlier_words and all(word[0].isdigit() for word in words ^ earlier_words):
        return corrects or bool(_AMOUNT.search(later) and _AMOUNT.search(earlier))
    for frame in (_PURPOSE, _PLACE) if corrects else ():
        one, other = frame.search(later), frame.search(earlier)
        alike = one and other and one.groups()[1:] == other.groups()[1:]
        if one and other and alike and _words(one[1]) and _words(one[1]) == _words(other[1]):
            return True
    return False


def _rule(decision: Decision) -> str:
    """Its first clause, without the reason."""
    text = _OPENING.sub(_keep_negation, decision.text.casefold().replace("’", "'"))
    return _REASON.split(text)[0]


def _keep_negation(opening: re.Match[str]) -> str:
    """`no, use tabs` only contradicts, while `no tabs` forbids."""
    return "no " * opening[0].endswith("no ")


def _forbids(decision: Decision) -> bool:
    return _NEGATION.search(_rule(decision)) is not None


def _words(text: str) -> set[str]:
    words = (word for word in _WORD.findall(text.casefold()) if not _FILLER.fullmatch(word))
    return {word.removesuffix("s") or word for word in words if not _NEGATION.search(word)}
