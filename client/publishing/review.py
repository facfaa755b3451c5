"""Finds what is not a known secret, yet may say more than its owner wants the world to know."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from typing import Literal, get_args

from msgspec import Struct

from memspace.origin.ref import Ref
from memspace.privacy.randomness import wordiness
from memspace.privacy.spans import blank_masks

Kind = Literal["private_workspace", "email", "ip_address", "internal_host", "path", "high_entropy"]
KINDS: tuple[Kind, ...] = get_args(Kind)

MASK = re.compile(r"\[REDACTED:([a-z0-9_-]{1,64})\]")

# Each pattern can start only at the start of a run, which keeps a scan linear.
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@(?:[\w-]++\.){1,10}[^\W\d_]{2,}")
_IPV4 = re.compile(r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\w|\.\d)")
_IPV6 = re.compile(r"(?<![\w.])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![\w:])", re.I)
_DOTTED_NAME = re.compile(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)++(?!\()")
_BARE_HOST = re.compile(r"://(?:[^\s/@]{0,200}@)?([a-z][\w-]*+)(?![@]|\.\w|:[^\s/@]{0,200}@)", re.I)
_PATH = re.compile(
    r"(?:(?<![\w./~<:*-])|(?<=file://)|(?<=\w:)(?!//))(?:~[\w-]*+|/[\w.@+-]++)(?:/[\w.@+-]++)++"
    r"|(?<![\w\\])(?:[A-Za-z]:|~|\\\\[\w.-]++)(?:\\{1,2}[\w.@+$-]++)++"
)
_TOKEN = re.compile(r"(?<![\w+/-])[A-Za-z0-9_+/-]{20,}+={0,2}")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")

_INTERNAL_ENDINGS = (".local", ".localdomain", ".lan", ".home.arpa", ".ts.net", ".consul", ".svc")
_INTERNAL_LABELS = frozenset(("internal", "intranet", "corp"))
_SYSTEM_FOLDERS = ("/usr/", "/bin/", "/sbin/", "/lib/", "/dev/", "/proc/", "/sys/")


class Finding(Struct, kw_only=True):
    kind: Kind
    value: str
    count: int
    ref: Ref
    """Where it first appears."""


def count_masks(texts: Iterable[tuple[Ref, str]]) -> dict[str, int]:
    return dict(Counter(kind for _, text in texts for kind in MASK.findall(text)).most_common())


def review(texts: Iterable[tuple[Ref, str]]) -> list[Finding]:
    """One finding for each distinct value: by kind, then the most frequent first."""
    found: dict[tuple[Kind, str], Finding] = {}
    for ref, text in texts:
        for kind, value in _doubts(blank_masks(text)):
            found.setdefault((kind, value), Finding(kind=kind, value=value, count=0, ref=ref))
            found[kind, value].count += 1
    return sorted(found.values(), key=lambda finding: (KINDS.index(finding.kind), -finding.count))


def _doubts(text: str) -> Iterator[tuple[Kind, str]]:
    paths = [path.rstrip(".") for path in _PATH.findall(text)]
    text = _ESCAPED_SPACE.sub(" ", text)  # tool calls are JSON; Windows paths needed the original
    hosts = [name for name in _DOTTED_NAME.findall(text) if _is_internal(name.lower())]
    hosts += [name for name in _BARE_HOST.findall(text) if name.lower() != "localhost"]
    addresses = _IPV4.findall(text) + _IPV6.findall(text)
    yield from (("email", address) for address in _EMAIL.findall(text))
    yield from (("ip_address", address) for address in addresses if _names_a_machine(address))
    yield from (("internal_host", host) for host in hosts)
    yield from (("path", path) for path in paths if not path.startswith(_SYSTEM_FOLDERS))
    yield from (("high_entropy", token) for token in _TOKEN.findall(text) if _is_random(token))


def _names_a_machine(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    is_slice = address.version == 6 and len(text) < 7  # items[::2]
    return not (address.is_loopback or address.is_unspecified or is_slice)


def _is_internal(name: str) -> bool:
    return name.endswith(_INTERNAL_ENDINGS) or not _INTERNAL_LABELS.isdisjoint(name.split(".")[1:])


def _is_random(token: str) -> bool:
    """The whole of it, or one piece, as in a link whose last segment is what keeps it private."""
    pieces = [token, *re.findall("[A-Za-z0-9]{20,}", token)]
    return any(len(set(piece)) >= 10 and _reads_as_noise(piece) for piece in pieces)


def _reads_as_noise(piece: str) -> bool:
    return any(map(str.isalpha, piece)) and wordiness(piece) < 0.5
