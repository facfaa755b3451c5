"""The form of a redaction rule, the pieces that many rules share, and how RE2 compiles them.

RE2's time is linear in the text whatever the pattern. It builds its automaton as it reads, and each
new state costs a step for every alternative that could start there. It merges alternatives that
start alike, but only if they are neighbours.
"""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import re2


class Need(IntEnum):
    """How secret a value must look by itself. The weaker its context, the more is needed."""

    NOTHING = 0  # the pattern alone decides
    LITERAL = 1  # not a placeholder or a variable
    NOT_A_NAME = 2  # nor an identifier that happens to start like a vendor's token
    NOT_CODE = 3  # nor an expression, a path or a sentence
    NOT_WORDS = 4  # nor an ordinary word or number
    TOKEN = 5  # generated
    LONG = 6  # generated and long, and not a UUID or a labelled hash
    RANDOM = 7  # nor bare hexadecimal, which is a hash more often than not


class Rule(NamedTuple):
    """One way in which secrets show up. Patterns are RE2 over bytes; ^ and $ match at each line.

    The secret is the pattern's group `value` or, without one, the quoted or bare word that
    starts at the group `next` or after the match. A group `name` marks the name that the value is
    given: it must be a secret's name, and it may raise the need and refine the kind. A group
    `prefix` marks the start of a token of no known vendor.

    Examples hold no secret: <a20> stands for 20 random characters and <pw> for a password.
    """

    kind: str
    need: Need
    trigger: str  # cheap, and rare in ordinary text: the pattern runs only on lines that match
    pattern: str
    example: str
    counter_example: str
    multiline: bool = False  # once triggered, the pattern runs on the whole text
    within: str = ""  # the pattern runs only inside the matches of this one
    column: bool = False  # the match heads a table's column, whose cells are the values


QUOTE = r"""(?:\\*["'`]|&quot;)"""
MAYBE_QUOTE = rf"(?:{QUOTE})?"
NEXT_LINE = r"[ \r]*\n(?:[-+]|[ \t]*\d+(?:\t|:|→))?[ \t]*"  # past a diff's mark or a line number

# Words are grouped by how often ordinary text uses them: the common ones trigger a rule only
# together with a promising value.
FOREIGN_PASSWORD_WORDS = (
    "contraseña|mot de passe|пароль|Пароль|hasło|şifre|密码|密碼|口令|密钥|パスワード|비밀번호"
)
PASSWORD_WORD = (
    "(?i:pass(?:w(?:or[dt]|d)|_?phrase|code)|pwd|pswd|secret|kennwort|wachtwoord|senha|"
    f"{FOREIGN_PASSWORD_WORDS})"
)
SHORT_PASSWORD_WORD = r"(?i:pass|pw|psk)(?:\b|_)"
TOKEN_WORD = (
    r"(?:(?i:token|key|auth|cred|bearer|session|sessid|cookie|salt|pepper|hmac|jwt)"
    r"|(?i:(?:otp|mfa|wallet).?seed|(?:access|recovery|backup).?code|api_hash|encrypt\b)"
    r"|(?:[_.-]pat|Pat|PAT)(?:\b|_))"
)
NAME = rf"(?P<name>(?:{PASSWORD_WORD}|{SHORT_PASSWORD_WORD}|{TOKEN_WORD})[\w-]*(?:\.\w+)??)"

# The start of something that may be generated: it has a digit or a capital, or is very long.
PROMISING = r"(?:[\w+/.=~-]*[0-9A-Z][+-z]{4}|[a-z]+[0-9A-Z]|[a-z]{16}|[a-z-]{16,}\d)"
LONG_RUN = r"[+-9=A-Z_a-z]{20}"


def _options(encoding: Any) -> Any:
    options = re2.Options()
    options.encoding = encoding
    options.max_mem = 64 << 20
    options.log_errors = False
    return options


# The built-in rules read bytes, which keeps their automata small.
_BYTES = _options(re2.Options.Encoding.LATIN1)
_CHARACTERS = _options(re2.Options.Encoding.UTF8)


def compile_bytes(pattern: str) -> Any:
    return re2.compile(f"(?m){pattern}".encode(), _BYTES)


compiled = cache(compile_bytes)


def compiled_set(patterns: Iterable[str]) -> Any:
    """Its `Match` gives the indexes of all the patterns that occur in a text, in one pass."""
    together = re2.Set.SearchSet(_BYTES)
    for pattern in patterns:
        together.Add(f"(?m){pattern}".encode())
    together.Compile()
    return together


@cache
def users_pattern(pattern: str) -> Any:
    """Raises ValueError with the fault."""
    try:
        return re2.compile(pattern.encode(), _CHARACTERS)
    except re2.error as error:
        fault = error.args[0]
        message = fault.decode(errors="replace") if isinstance(fault, bytes) else fault
        raise ValueError(message) from None


_SYNTAX = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|[()|]")
# A gate also reads raw text, where colour may split a token or an escape be glued to it.
_ESCAPES = r"\x1b|\\u001[bB]|\\u0026"
_BOUNDARY = r"(?:\b|\\[nrt])"


def gate_of(triggers: Iterable[str]) -> str:
    """A pattern that matches wherever one of the triggers does."""
    choices = sorted({choice for trigger in triggers for choice in _choices(trigger)})
    words = [choice[2:] for choice in choices if choice.startswith(r"\b")]
    others = [choice for choice in choices if not choice.startswith(r"\b")]
    if words:
        others.append(rf"\b(?:{'|'.join(words)})")
    return "|".join([*others, _ESCAPES]).replace(r"\b", _BOUNDARY)


def _choices(pattern: str) -> Iterator[str]:
    """Its alternatives, with a leading group multiplied out: (?:a|b)c|d gives ac, bc and d."""
    for choice in _split(pattern)[0]:
        if choice.startswith("(?:"):
            heads, tail = _split(choice[3:])
            if not tail.startswith(("?", "*", "+", "{")):
                yield from (each for head in heads for each in _choices(head + tail))
                continue
        yield choice


def _split(pattern: str) -> tuple[list[str], str]:
    """The alternatives up to a bracket that closes nothing, and what follows that bracket."""
    choices: list[str] = []
    depth = start = 0
    for mark in _SYNTAX.finditer(pattern):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth < 0:
            return [*choices, pattern[start : mark.start()]], pattern[mark.end() :]
        if mark[0] == "|" and not depth:
            choices.append(pattern[start : mark.start()])
            start = mark.end()
    return [*choices, pattern[start:]], ""
