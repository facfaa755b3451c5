"""Whether a query or script on the command line corrects a failed one, or asks something else."""

import re
from difflib import get_close_matches

from memspace.origin.failures.commands import Program
from memspace.origin.failures.lines import error_lines

_INLINE = r"-[ceEqQ]|--(?:command|eval|execute|query|sql)|-|sql|query|eval|runner"
_TAKES_A_QUERY = r"sqlite3?|duckdb|psql|mysql|mongosh?|redis-cli|jq|yq|awk|python[\d.]*|node"
_BLAMES_SYNTAX = r"(?i)syntax|pars(?:e|ing)|unexpected|unterminated|unclosed|indentation|unmatched"
_BLAMES_A_NAME = (
    r"(?i)(?:not|n't) (?:exist|defined|found|find|a function)|no such|unknown|undefined|ambiguous"
    r"|no (?:attribute|module)|cannot import|KeyError|invalid (?:column|object|identifier)"
)
_COMMON = frozenset(["select", "from", "where", "limit", "import", "print", "as", "and", "by"])
_READ = 2000


def query_of(program: Program) -> str:
    """Empty if it was given none."""
    takes_any = re.fullmatch(_TAKES_A_QUERY, program.words[0])
    if program.purpose != "other" and not takes_any:  # `grep -e`, or a test's name
        return ""
    return " ".join(
        word[:_READ]
        for before, word in zip(program.words, program.words[1:], strict=False)
        if re.search(r"[\s(]", word) and (takes_any or re.fullmatch(_INLINE, before))
    )


def corrects(new: str, old: str, output: str) -> bool:
    """Much of it stays, and the error was about its syntax or about a name in it."""
    before, after = _names(old), _names(new)
    error = " ".join(error_lines(output))
    kept = len(before & after) / max(len(before), 1)
    if re.search(_BLAMES_SYNTAX, error):
        return kept >= 0.5
    blamed = before & _names(error) if re.search(_BLAMES_A_NAME, error) else set()
    if not blamed or re.search(r"information_schema|pg_\w+|sqlite_master|(?i:pragma )", new):
        return False
    is_respelt = any(get_close_matches(name, after, cutoff=0.7) for name in blamed)
    rest = before - blamed
    return is_respelt or (bool(rest) and rest <= after and len(after - rest) <= len(blamed))


def _names(text: str) -> set[str]:
    return {*re.findall(r"[^\W\d]\w*", text.lower())} - _COMMON
