"""Whether a note, a decision or an earlier question clearly bears on a prompt, by their words."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from memspace.node.index.words import STEMMER, is_unspaced, opens_question, parse_terms, stems
from memspace.node.recall.lasting import is_clear_alone


class Terms(NamedTuple):
    words: frozenset[str]
    """Stems, less those that any prompt might hold."""
    pairs: frozenset[tuple[str, str]]
    """Those that stand side by side, as in `staging database` or `store the amount`."""


_READ = 1000
"""Characters. What follows them is mostly pasted."""
_EVERYDAY = """
    actually add after again agent agree all also always another anything back bad because before
    best better both branch bug build call cant change check choose chose code command commit could
    create current decide decision default didnt does doesnt doing done dont each else ensure error
    ever every everything fail feature file find first fix folder function get give go going good
    great had help here idea implement instead issue just keep know last let lets like line list
    little look lot main make many maybe mean might more most much must name need never new next no
    not nothing now off ok okay old one only open other out over part please pr prefer problem
    project push put really remove repo review right run same say see seem set show something start
    still stuff such sure take tell test thank thing think through time too try two type up update
    use user using very want way well while without work write wrong yeah yes yet
"""
"""Said of any work, so that sharing them means nothing."""
_UNTELLING = re.compile(r"['’]|(?<![\w.-])(?:[\w.-]+/){2,}(?=\w)")
"""Apostrophes, and the folders that all of a project's paths share."""
_ARTICLE = re.compile(r"(?i)\b(?:an?|the|is|are|our|my)\b")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\b[A-Z]{3,}\b")
_SHARED = 2
_OF_A_STATEMENT, _OF_A_QUESTION = 0.65, 0.75
"""The share of its terms that the other text must hold."""
_TERMS_FOR_EACH = 6
"""A long prompt holds any few words by chance."""
_OF_THE_MOMENT = re.compile(
    r"(?i)\b(?:this|these|that|those|now|still|again|here|just|latest|last|today|currently|status"
    r"|yet|left|you|your)\b"
)
_ASKS = re.compile(r"(?i)\W*(?:how|why|what|where|which)\b|.*(?:为什么|怎么|如何|哪)")


@cache
def _everyday() -> frozenset[str]:
    return frozenset(STEMMER.analyze(_EVERYDAY))


def telling_terms(text: str) -> Terms:
    text = re.sub(r"[\W_]+", " ", _UNTELLING.sub("", text[:_READ]))
    found = {word for term in parse_terms(text) for word in term.words} - _everyday()
    words = frozenset(w for w in found if not w.isdigit() and (len(w) > 1 or is_unspaced(w)))
    pairs = pairwise(stems(_ARTICLE.sub("", text)))
    return Terms(words, frozenset(filter(words.issuperset, pairs)))


def bearing(prompt: Terms, text: str, topic: str | None, is_saved: bool) -> int:
    """0 if not clearly. The topic is a note's key, or the option that a decision rejects.

    What was saved on purpose needs less than what was picked out of a conversation.
    """
    own, about = telling_terms(text), telling_terms(topic or "").words
    shared = len(prompt.words & own.words)
    is_named = bool(about) and (about <= prompt.words or _joined(topic or "") in prompt.words)
    is_paired = bool(prompt.pairs & own.pairs)
    evidence = len(prompt.words & (own.words | about)) + is_named
    longest = (evidence + (is_saved and is_paired)) * _TERMS_FOR_EACH
    if evidence < _SHARED or len(prompt.words) > longest:
        return 0
    if not is_saved and not is_named and own.words <= prompt.words:  # it would tell nothing new
        return 0
    is_covered = shared >= _OF_A_STATEMENT * len(own.words)
    covers = evidence >= max(_SHARED + (not is_saved), _OF_A_STATEMENT * len(prompt.words))
    if is_named or is_covered or covers:
        return evidence
    if not is_saved:
        return evidence * (is_paired and prompt.words <= own.words)
    names = telling_terms(" ".join(_NAME.findall(text[:_READ]))).words
    shares_a_name = bool(names & prompt.words) and 2 * evidence >= len(prompt.words)
    return evidence * (is_paired or shares_a_name)


def _joined(name: str) -> str:
    """`MongoDB` is several terms, but is often typed as `mongodb`."""
    return " ".join(stems(name.lower()))


def is_lasting_question(text: str) -> bool:
    """It asks for knowledge, not for work or for how things stand, and points at nothing else."""
    is_question = opens_question(text) or "?" in text or "？" in text
    if len(text) > _READ or not (is_question and _ASKS.match(text)):
        return False
    return is_clear_alone(text) and not _OF_THE_MOMENT.search(text)


def is_same_question(prompt: Terms, earlier: str) -> bool:
    now, then = prompt.words, telling_terms(earlier).words
    is_alike = len(now & then) >= max(_SHARED, _OF_A_QUESTION * max(len(now), len(then)))
    return is_alike and is_lasting_question(earlier)
