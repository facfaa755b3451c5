"""What the text around a value says of it: that it is an id, markup, a pattern, code or prose.

Nothing here excuses a random value, unless its label or its form says what else it is.
"""

import re
from typing import NamedTuple, Self

from memspace.privacy import values
from memspace.privacy.randomness import is_wordy, wordiness
from memspace.privacy.rule import Need

LONGEST_NAME = 80
_NEARBY = 160

_SETTING_END = re.compile(r" ?\r?(?:\n|$)| +(?:#|--?[a-z])")
_PLAIN_WORD = re.compile(r"[a-z]{6,}")
_EXCLAIMED_WORD = re.compile(r"[A-Za-z][a-z]{4,}(?<!ed)(?<!ly)!")
_LINE_NUMBER = re.compile(r":\d{1,6}:")

_ID_LABEL = re.compile(
    r"(?:(?<![A-Za-z])(?i:id)|(?<=[a-z])I[dD])[\\\"'`*]*(?: ?[:=] ?| )[\\\"'`]*$"
)
_SECRET_LABEL = re.compile(r"(?i)(?:key|secret|token|sess|auth|cookie)\w*\W*$")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_COMMIT = re.compile(r"[\da-f]{7,12}|[\da-f]{40}")
_KEY_ID = re.compile(r"[\dA-F]{16}|[\dA-F]{40}")
_FIELD = re.compile(r"([a-z]{2,}(?:[_.-][a-z]{2,}|[A-Z][a-z]+)*)=[^=]")
_ENCODED = re.compile(r"(?=.*[A-Z])(?=.*[a-z])[A-Za-z\d+/]{48}")
_FOLDER = re.compile(r"/(?:[a-z]{3,}|Users)/")

_PATTERN = re.compile(r"^\\?\||\\[sSwWd][*+]|\[\^|^\(?\.[*+]|\)\\\d")
_REDIRECTION = re.compile(r"\d?>>?(?:/dev/null|&\d)")
_MINIFIED = re.compile(r"![01],[a-z]+:")
_FIELD_NAMES = re.compile(r"[A-Za-z_]+(?::[A-Za-z_]+)+")
_WORDS = re.compile(r"[\w./:@*?=\\-]*[A-Za-z]{3}[\w./:@*?=\\-]*")
# A flag, a dotfile, a glob or a path.
_ARGUMENT = re.compile(r"--?[a-z]{2}|\*?\.[a-z]{2}|@?[a-z][\w.-]+/[\w*.]")
_PIPE_OF_DATA = re.compile(r"[\"']? *\| *(?:git (?!cred)|(?:npx )?(?:eslint|prettier|ruff) )")
_VERDICT = re.compile(r"\b(?:PASS|FAIL|SKIP)\b")
_LOOKS_UP = re.compile(r"\b(?:(?:get|describe|delete|edit) secret|(?:getent|grep(?: -\w+)*) \w+)$")
_LOGIN = re.compile(r"(?i)user|login|mail|account|host")


class Place(NamedTuple):
    """A value, its label if it has one, and the text before, between and after them."""

    before: str
    label: str
    link: str
    value: str
    after: str
    quoted: bool

    @classmethod
    def of(
        cls, data: bytes, name: tuple[int, int], word: tuple[int, int], value: str, *, quoted: bool
    ) -> Self:
        start, end = word
        first, last = name if name[1] else (start, start)
        pieces = (
            data[max(min(first, start) - _NEARBY, 0) : min(first, start)],
            data[first:last],
            data[max(last, start - LONGEST_NAME) : start],
            data[end : end + _NEARBY],
        )
        before, label, link, after = (piece.decode("latin-1") for piece in pieces)
        return cls(before, label, link, value, after, quoted)

    def may_be_code(self) -> bool:
        """Whether a variable could stand where the value does. None can in a shell or in YAML."""
        before, label, link, value, after, quoted = self
        if quoted or not label:
            return False
        if (label.startswith("-") and not link.isspace()) or (label.isupper() and link == "="):
            return "(" in value or "[" in value
        if (label, link) == ("passwd", " ") and _EXCLAIMED_WORD.fullmatch(value):
            return False  # no sentence has this word, so the mark is the password's
        is_setting = link in ("=", " ") or link.endswith(": ") or before[-1:] in "\n"
        return not (is_setting and _PLAIN_WORD.fullmatch(value) and _SETTING_END.match(after))

    def is_called_an_id(self) -> bool:
        label = self.before[-40:]
        return bool(_ID_LABEL.search(label)) and not _SECRET_LABEL.search(label)

    def explains_value(self, need: Need) -> bool:
        """Whether it is something other than a secret, though it looks like one by itself."""
        if need == Need.NOTHING:
            return False
        if self._is_encoded_data(need) or _is_pattern(self.value):
            return True
        if not self.label:
            return need == Need.LITERAL and bool(_PIPE_OF_DATA.match(self.after))
        return (
            self._is_in_address()
            or self._is_id()
            or self._is_code()
            or self._is_test_name()
            or (self._has_no_assignment() and self._is_next_word(need))
        )

    def _has_no_assignment(self) -> bool:
        return bool(self.link) and self.link.strip(" \t(`") in ("", "or", "-")

    def _is_encoded_data(self, need: Need) -> bool:
        """Long base64 spells every short prefix and name sooner or later."""
        if self.before.endswith("sha256=") and len(self.value) == 43:
            return True
        is_by_prefix = need == Need.NOT_A_NAME and self.value[:8].isalnum()
        if not (is_by_prefix or (self.label and self.link in ("\n", "\r\n"))):
            return False
        run = (self.before + self.label)[-48:]
        return bool(_ENCODED.fullmatch(run)) and run.count("/") < 6 and wordiness(run) < 0.5

    def _is_in_address(self) -> bool:
        """Like "oauth2" in a URL, which has its own rules, "secret" in an ARN or a file's name."""
        before, following = self.before, self.link + self.value
        is_arn = before.endswith(":") and "arn:" in before[-LONGEST_NAME:]
        is_file = before.endswith("/") and _LINE_NUMBER.match(following + self.after) is not None
        is_known = before.endswith(("/etc/", "checksum/")) and following.startswith(":")
        is_folder = self.label in ("PWD", "OLDPWD") and _FOLDER.match(self.value) is not None
        return is_arn or is_file or is_known or is_folder or before.endswith("://")

    def _is_id(self) -> bool:
        before, label, link, value, _, _ = self
        if label.lstrip("-") == "secret" and values.names_a_resource(value):
            return True
        if label.lower().endswith("session"):
            return value.startswith("ses_") or ("_S" in label and bool(_UUID.fullmatch(value)))
        if label.endswith("auth") and link.isspace():  # a branch
            return (before[-1:] + label).endswith(("/auth", "-auth")) and bool(
                _COMMIT.fullmatch(value)
            )
        return (before + label + link).endswith("signing key ") and bool(_KEY_ID.fullmatch(value))

    def _is_code(self) -> bool:
        before, label, link, value, _, quoted = self
        if quoted:
            return False
        if label.startswith(("self.", "this.")):
            return value[:-1] == label[5:]
        if label[-1].isdigit() and value[:-1] == label[:-1]:  # password1 = password2
            return True
        if link != ":":
            return False
        if before.endswith("${") and value[0] in "+?":  # a shell's test, which holds no default
            return value[1:].replace("_", "").isalpha() and is_wordy(value)
        if value[0] == ":" or _FIELD_NAMES.fullmatch(value):  # a scope, or a line's format
            return _is_words(value)
        return bool(_MINIFIED.match(value))

    def _is_test_name(self) -> bool:
        """After PASS, among other verdicts. A login has its user's name nearby."""
        if self.label != "PASS" or self.link not in (" ", ": "):
            return False
        nearby = f"{self.before} {self.after}"
        if _VERDICT.search(nearby) and not _LOGIN.search(nearby):
            return bool(_WORDS.fullmatch(self.value)) and wordiness(self.value) >= 0.6
        return bool(_ARGUMENT.match(self.value)) and _is_words(self.value)

    def _is_next_word(self, need: Need) -> bool:
        """Of a log's line, a sentence or a command in which a secret's name happens to stand."""
        before, label, link, value, _, quoted = self
        if (field := _FIELD.match(value)) and is_wordy(field[1]):
            return before.endswith("=") or field[1].lower().endswith("id")
        line = before.rpartition("\n")[2]
        if value.endswith("*") and not quoted:
            bare = value.rstrip("*")
            if line.count(value[len(bare) :]) % 2:  # the end of Markdown's emphasis
                return not values.satisfies(bare, need, may_be_code=True)
        if _REDIRECTION.match(value):
            return True
        if label.startswith("-") or not _is_words(value):
            return False
        is_argument = "_" not in label and _ARGUMENT.match(value)
        return bool(link == " or " or is_argument or _LOOKS_UP.search(line + label))


def _is_words(value: str) -> bool:
    """Joined as in a path or a name. Stricter than `is_wordy`, which overlooks punctuation."""
    return bool(_WORDS.fullmatch(value)) and is_wordy(value) and not value.endswith(("*", "?", "@"))


def _is_pattern(value: str) -> bool:
    if not _PATTERN.search(value):
        return False
    words = re.findall(r"[A-Za-z\d]+", re.sub(r"\\[sSwWd\d]", " ", value))
    return all(len(word) > 2 and word.isalpha() and is_wordy(word) for word in words)
