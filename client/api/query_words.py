"""Finds a query's words in any text, as the index would."""

from memspace.node.index.matching import find, fold
from memspace.node.index.words import parse_terms

_MOST_TERMS = 20


class QueryWords:
    def __init__(self, query: str) -> None:
        self._terms = [form for term in parse_terms(query)[:_MOST_TERMS] for form in term.forms]

    def places_in(self, text: str) -> list[list[tuple[int, int]]]:
        """For each term that is found, the start and end of each match."""
        folded = fold(text) if self._terms else ""
        return [places for term in self._terms if (places := find(term, text, folded))]
