"""What else a query's words may mean: another form, the word's end, or the word without a typo.

The index's vocabulary covers what the asker may not see, so it only proposes. A guess is counted
within the asker's bounds before any is cut, and stands only once it is read in a redacted record.
"""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace
from tantivy import Query as Clause

from memspace.node.archive.reader import Reader
from memspace.node.index import matching, words
from memspace.node.index.contents import Bounds, Snapshot, all_of, passages, some_of, term_clause
from memspace.node.index.queries import filters_of
from memspace.node.index.words import SearchTerm, as_phrase, stems
from memspace.origin.query import MOST_FORMS, Query
from memspace.origin.ranking import FIELDS, LIKELIER, MOST_ALSO, RARE, TELLING
from memspace.origin.reach import Term

_SHORTEST_CUT, _SHORTEST_SWAPPED, _SHORTEST_MISTYPED, _LONGEST_GUESSED = 3, 4, 5, 40
_SHORTEST_WITH_WRONG_START = 7
"""A shorter word with another first letter is another word: `mouse`, `house`."""
_MOST_WORDS, _MOST_GUESSES, _MOST_TRIED, _MOST_READ = 3, 4, 8, 8
_SHORTEST_SURE_STEM = 6
_UNTELLING = tuple(field for field in FIELDS if field not in TELLING)
_ENDINGS = """ability able ally ance ant ate ated ating ation ator ed ement ence ency ent er ful
ible ical ies ing ion ism ity ive ization ize ized izing ly ment ness ous"""
"""What the stemmer takes off, so that a word which is cut in one is longer than its stem."""
_WORD = re.compile(r"[^\W_]+")
_HEX = re.compile(r"[a-f]{6,}")

Group = Sequence[str]
"""Forms of one thing, each as lower-case words with spaces between."""


def expanding(query: Query, own: Mapping[str, str | Sequence[str]]) -> Query:
    """With only those of the user's own forms that it names, since they go to other devices."""
    listed = ([key, *([more] if isinstance(more, str) else more)] for key, more in own.items())
    said = _said(query.text)
    groups = [_group(",".join(group)) for group in listed]
    named = [",".join(group) for group in groups if any(_names(said, form) for form in group)]
    return replace(query, expand=True, forms=tuple(named[:MOST_FORMS]))


def widened(terms: Sequence[SearchTerm], told: Iterable[Term]) -> list[SearchTerm]:
    """The terms with what devices also looked for."""
    also: dict[str, list[SearchTerm]] = defaultdict(list)
    for term in told:
        also[term.text] += filter(None, map(as_phrase, term.also[:MOST_ALSO]))
    return [term if term.required else term._replace(also=(*also[term.text],)) for term in terms]


class Expander:
    def __init__(self, snapshot: Snapshot, reader: Reader, bounds: Bounds, query: Query) -> None:
        self._snapshot, self._reader, self._bounds, self._query = snapshot, reader, bounds, query

    def expand(self, terms: Sequence[SearchTerm]) -> list[Term]:
        """One for each term that has other words here."""
        if not self._query.expand or not terms:
            return []
        loose = {term.text: term for term in terms if not term.required}
        found = {term.text: term for term in self._other_forms() if term.text in loose}
        counts, doubtful = self._snapshot.counts(self._bounds), []
        for word, is_last in _guessable(self._query.text).items():
            term = loose.get(" ".join(stems(word)))
            if term and term.text not in found:
                doubtful.append((counts.holders(*term.forms).records, not is_last, word, term))
        doubtful.sort(key=lambda each: (each[0], each[1], -each[3].weight))
        for held, is_finished, word, term in doubtful[:_MOST_WORDS]:
            if held <= RARE and (also := self._guesses(word, term, held, is_finished)):
                found[term.text] = Term(text=term.text, word=word, also=also, guessed=True)
        return list(found.values())

    @cached_property
    def _scope(self) -> Clause:
        return all_of([self._bounds.clause(), *filters_of(self._query)])

    def _other_forms(self) -> Iterator[Term]:
        said, others = _said(self._query.text), defaultdict[str, list[str]](list)
        for group in (*map(_group, self._query.forms), *_usual_groups()):
            for form in group:
                if form in said and (typed := _names(said, form)):
                    others[typed] += group
        for typed, forms in others.items():
            distinct = {as_phrase(form): form for form in reversed(forms)}
            distinct.pop(as_phrase(typed), None)
            held = [form for term, form in distinct.items() if term and self._count(term, FIELDS)]
            for stem in stems(typed) if held else ():
                yield Term(text=stem, word=typed, also=held[::-1][:MOST_ALSO])

    def _guesses(self, word: str, term: SearchTerm, held: int, is_finished: bool) -> list[str]:
        """From what was said and run, and failing that from output and files."""
        word, own = matching.fold(word), {form.text for form in term.forms}
        edits = set(_one_edit_from(word))
        corrections = set(words.STEMMER.analyze(" ".join(edits))) - own
        anywhere = self._count(term, FIELDS)

        def corrects(written: str) -> bool:
            return not edits.isdisjoint([written, f"{written}s", written.removesuffix("s")])

        for fields in (TELLING,) if anywhere or held else (TELLING, _UNTELLING):
            completed: dict[str, int] = {}
            if not is_finished:
                counted = self._counted(self._completions(word, fields) - own, fields, held)
                completed = self._likeliest(counted, lambda each: each.startswith(word), fields)
            least = LIKELIER * max(held, anywhere, *completed.values())
            counted = self._counted(self._in_index(corrections, word, fields), fields, least)
            if also := self._likeliest(counted, corrects, fields) | completed:
                return [*also]
        return []

    def _in_index(self, wanted: set[str], word: str, fields: Sequence[str]) -> set[str]:
        """Most start as the word does, and one walk is quicker than asking for each of those."""
        searcher, start = self._snapshot.searcher, word[:2]
        near = {stem for field in fields for stem, _ in searcher.terms_with_prefix(field, start)}
        others = (stem for stem in wanted if not stem.startswith(start))
        return wanted & near | {s for s in others if any(searcher.doc_freq(f, s) for f in fields)}

    def _completions(self, word: str, fields: Sequence[str]) -> set[str]:
        counts: dict[str, int] = defaultdict(int)
        for field in fields:
            for stem, count in self._snapshot.searcher.terms_with_prefix(field, word, self._scope):
                if count and stem.isalpha() and not _HEX.fullmatch(stem):
                    counts[stem] += count
        commonest = sorted(counts, key=lambda stem: (-counts[stem], stem))[:_MOST_TRIED]
        ended = (
            word + ending[cut:]
            for ending in _ENDINGS.split()
            for cut in range(1, len(ending))
            if word.endswith(ending[:cut]) and len(word) - cut >= _SHORTEST_CUT
        )
        return {*commonest, *words.STEMMER.analyze(" ".join(ended))}

    def _counted(self, found: Iterable[str], fields: Sequence[str], least: int) -> dict[str, int]:
        counts = {stem: self._count(SearchTerm((stem,)), fields) for stem in found}
        return {stem: count for stem, count in counts.items() if count >= max(1, least)}

    def _count(self, term: SearchTerm, fields: Sequence[str]) -> int:
        clause = self._holding(term, fields)
        found = self._snapshot.searcher.aggregate(clause, {"all": {"value_count": {"field": "id"}}})
        return int(found["all"]["value"])

    def _holding(self, term: SearchTerm, fields: Sequence[str]) -> Clause:
        return all_of([some_of(term_clause(field, term) for field in fields), self._scope])

    def _likeliest(
        self, counted: Mapping[str, int], fits: Callable[[str], bool], fields: Sequence[str]
    ) -> dict[str, int]:
        """The commonest stems as they are written, each with its count."""
        found: dict[str, int] = {}
        for stem in sorted(counted, key=lambda stem: (-counted[stem], stem))[:_MOST_TRIED]:
            is_outdone = counted[stem] * LIKELIER < max(found.values(), default=0)
            if is_outdone or len(found) == _MOST_GUESSES:
                break
            if written := self._as_written(stem, fits, fields):
                found[written] = counted[stem]
        return found

    def _as_written(
        self, stem: str, fits: Callable[[str], bool], fields: Sequence[str]
    ) -> str | None:
        """A short stem needs a spelling that fits: `commnd` is not `com` by way of `commed`."""
        term, seen = SearchTerm((stem,)), set[str]()
        hits = self._snapshot.searcher.search(self._holding(term, fields), _MOST_READ, False, "id")
        for id_ in self._snapshot.column("id", hits.hits):
            found = (p.text for _, record in self._reader.records([id_]) for p in passages(record))
            text = words.without_masks(matching.WALL.join(found))
            places = matching.find(term, text, matching.fold(text))
            seen.update(text[start:end].lower() for start, end in places)
            if fitting := [each for each in seen if fits(matching.fold(each))]:
                return min(fitting)
        return min(seen, default=None) if len(stem) >= _SHORTEST_SURE_STEM else None


def _said(text: str) -> str:
    return f" {' '.join(_WORD.findall(words.unquoted(text).lower()))} "


def _names(said: str, form: str) -> str | None:
    """As it was typed. Not by its stem, or `product` would stand for `production`."""
    return next((typed for typed in (form, f"{form}s") if f" {typed} " in said), None)


def _group(line: str) -> Group:
    forms = (" ".join(_WORD.findall(form.lower())) for form in line.split(","))
    return [form for form in forms if 0 < len(form) < words.LONGEST_WORD][: MOST_ALSO + 1]


@cache
def _usual_groups() -> list[Group]:
    lines = Path(__file__).with_name("forms.txt").read_text("utf-8").splitlines()
    return [line.split(", ") for line in lines if not line.startswith("#")]


def _guessable(text: str) -> dict[str, bool]:
    """Each word that is no part of an id or a number, and whether the query stops in it."""
    text = words.unquoted(text).lower()
    chunks = (chunk for chunk in text.split() if not any(map(str.isdigit, chunk)))
    found = (word for chunk in chunks for word in _WORD.findall(chunk))
    last = _WORD.findall(text[-_LONGEST_GUESSED - 1 :])[-1] if text[-1:].isalpha() else None
    return {
        word: word == last
        for word in found
        if _SHORTEST_CUT <= len(word) <= _LONGEST_GUESSED
        and not (_HEX.fullmatch(word) or words.UNSPACED_RUN.on(word).search(word))
    }


def _one_edit_from(word: str) -> Iterator[str]:
    """Of the word and not of its stem: a typo can change what the stemmer takes off."""
    letters = {*string.ascii_lowercase, *word}
    for place in range(len(word) + 1) if len(word) >= _SHORTEST_SWAPPED else ():
        before, after = word[:place], word[place:]
        yield before + after[1:2] + after[:1] + after[2:]
        if len(word) >= (_SHORTEST_MISTYPED if place else _SHORTEST_WITH_WRONG_START):
            yield before + after[1:]
            yield from (before + letter + after for letter in letters)
            yield from (before + letter + after[1:] for letter in letters)
