"""`config.toml`: everything in it is optional, and a mistake in it is an error that names it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from memspace.node.system.address import listening_address
from memspace.node.system.home import CONFIG_NAME, Home, write_private
from memspace.node.system.paths import is_absolute
from memspace.node.system.text import decode
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.query import compile_regex
from memspace.privacy.redactor import BadPattern, Redactor

Keys = tuple[str | int, ...]
Checks = Iterator[tuple[Keys, Callable[[], object]]]
"""One for each value that its type alone does not vouch for. Each may raise BadInput."""

_CLOSINGS = ("", "]", "]}", "]}}", '"""', "'''")
"""What may complete a value that runs over several lines."""


class ConfigError(MemspaceError):
    def __init__(self, path: Path, problem: str) -> None:
        self.problem = problem if problem.endswith("?") else f"{problem.rstrip('.')}."
        super().__init__(f"{path}: {self.problem} Correct it with `memspace config edit`.")


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Redaction(_Section, frozen=True):
    patterns: dict[str, str] = {}
    allow: tuple[str, ...] = ()


class Exclude(_Section, frozen=True):
    folders: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


class SourceSettings(_Section, frozen=True):
    paths: tuple[str, ...]
    """In place of the usual ones."""


class Otel(_Section, frozen=True):
    listen: str | None = None
    """Where the node receives OTLP over HTTP, if it does."""


class Decisions(_Section, frozen=True):
    markers: dict[str, str] = {}
    """By name: more commitment markers, or an empty pattern to switch a built-in one off."""


class Search(_Section, frozen=True):
    forms: dict[str, str | tuple[str, ...]] = {}
    """Words or phrases that find each other."""


class Semantic(_Section, frozen=True):
    model: str | None = None
    """A Hugging Face model or a folder; with `endpoint`, the name that it knows the model by."""
    endpoint: str | None = None
    api_key_variable: str | None = None


class Push(_Section, frozen=True):
    """What an agent's hooks tell it, by the occasion."""

    start: bool = True
    failure: bool = True
    prompt: bool = True
    compaction: bool = True
    subagent: bool = True


class Config(_Section, frozen=True):
    redaction: Redaction = msgspec.field(default_factory=Redaction)
    exclude: Exclude = Exclude()
    decisions: Decisions = msgspec.field(default_factory=Decisions)
    search: Search = msgspec.field(default_factory=Search)
    semantic: Semantic = Semantic()
    sources: dict[str, SourceSettings] = {}
    otel: Otel = Otel()
    push: Push = Push()


def checked_settings(path: Path, *sections: Callable[[Config], Checks]) -> tuple[Config, Redactor]:
    """The config and its redactor. `sections` check the values that only higher layers know."""
    data = _read(path)
    config = _parse(path, data)
    for keys, check in (each for checks in (_checks, *sections) for each in checks(config)):
        try:
            check()
        except (BadInput, BadPattern) as error:
            problem = str(error).removeprefix(f"{keys[-1]}: ")
            raise _mistake(path, decode(data), keys, problem) from None
    return config, Redactor(config.redaction.patterns, config.redaction.allow)


def read_config(path: Path) -> Config:
    """Only names and types are checked, which is quicker."""
    return _parse(path, _read(path))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise ConfigError(path, f"cannot be read ({error.strerror})") from None


def _parse(path: Path, data: bytes) -> Config:
    """Decoding is slow to start, so what a config said is cached under its digest."""
    if not data:
        return Config()
    if path.name != CONFIG_NAME:  # a draft, which is read once
        return msgspec.convert(_document(path, decode(data)), Config)
    home, digest = Home(), sha256(data).hexdigest()
    cache = (home.path if path == home.config else path.parent) / "config.cache"
    with suppress(OSError, ValueError, KeyError, msgspec.DecodeError):
        return msgspec.json.decode(cache.read_bytes(), type=dict[str, Config])[digest]
    document = _document(path, decode(data))
    with suppress(OSError):
        write_private(cache, msgspec.json.encode({digest: document}), durable=False)
    return msgspec.convert(document, Config)


def _document(path: Path, text: str) -> dict[str, Any]:
    """Only what the file says, since another release may have other defaults."""
    import tomllib

    try:
        document = tomllib.loads(text)
        msgspec.convert(document, Config)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(path, _syntax_fault(str(error), text)) from None
    except msgspec.ValidationError as error:
        raise _mistake(path, text, *_explain(str(error), document)) from None
    except (RecursionError, ValueError):
        raise ConfigError(path, "it holds a value too long or too deeply nested") from None
    return document


def _mistake(path: Path, text: str, keys: Keys, problem: str) -> ConfigError:
    dotted = ".".join(key for key in keys if isinstance(key, str))
    return ConfigError(path, f"line {_line_of(keys, text)}, {dotted}: {problem}")


def _checks(config: Config) -> Checks:
    for at, folder in enumerate(config.exclude.folders):
        yield ("exclude", "folders", at), partial(_check_folder, folder)
    for at, pattern in enumerate(config.exclude.commands):
        yield ("exclude", "commands", at), partial(compile_regex, pattern)
    for at, pattern in enumerate(config.redaction.allow):
        yield ("redaction", "allow", at), partial(Redactor, allow=[pattern])
    for name, pattern in config.redaction.patterns.items():
        yield ("redaction", "patterns", name), partial(Redactor, {name: pattern})
    if config.semantic.endpoint:
        yield ("semantic", "endpoint"), partial(_check_model, config.semantic.model)
    if config.otel.listen is not None:
        yield ("otel", "listen"), partial(listening_address, config.otel.listen)


def _check_folder(folder: str) -> None:
    if "\0" in folder or not (folder.startswith(("~", "*")) or is_absolute(folder)):
        raise BadInput(f"{folder[:80]!r} would match nothing. Start it with `/`, `~/` or `*/`.")


def _check_model(name: str | None) -> None:
    if not name:
        raise BadInput("it needs a `model` beside it: the name that the endpoint knows one by")


def _explain(complaint: str, document: dict[str, Any]) -> tuple[Keys, str]:
    """The keys and the problem in msgspec's complaint, which writes a table's key as `[...]`."""
    problem, _, place = complaint.partition(" - at `$")
    keys: Keys = ()
    value: Any = document
    for step in re.findall(r"\w+|\[\.\.\.]", place):
        if step == "[...]":
            key = next(name for name in value if not _fits((*keys, name), value[name]))
        else:
            key = int(step) if step.isdigit() else step
        keys, value = (*keys, key), value[key]
    if unknown := re.search(r"unknown field `(.*)`", problem, re.DOTALL):
        section = type(getattr(Config(), str(keys[0]))) if keys else Config
        known = (SourceSettings if section is dict else section).__struct_fields__
        return (*keys, unknown[1]), f"no such setting. {suggest(unknown[1], list(known))}"
    problem = problem.replace("Object missing required field", "it needs").replace(" | null", "")
    return keys, problem[0].lower() + problem[1:].replace("`object`", "`table`")


def _fits(keys: Keys, value: object) -> bool:
    """Whether a file with this value alone would do."""
    for key in reversed(keys):
        value = {key: value}
    try:
        msgspec.convert(value, Config)
    except msgspec.ValidationError:
        return False
    return True


def suggest(word: str, known: list[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word, known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Use {', '.join(known)}."


def _line_of(keys: Keys, text: str) -> int:
    lines = text.split("\n")
    for number in range(1, len(lines)):
        if any(_holds(document, keys) for document in _readings(lines[:number])):
            return number
    return len(lines)


def _syntax_fault(complaint: str, text: str) -> str:
    """The parser's complaint, led by its line and by the key that was being read, if any."""
    problem, _, place = complaint.rpartition(" (at ")
    lines = text.rstrip().split("\n")
    named = re.match(r"line (\d+)", place)
    number = min(int(named[1]), len(lines)) if named else len(lines)
    start = next(at for at in reversed(range(number)) if any(_readings([*lines[:at], "_=0"])))
    key = re.match(r"\s*([\w.-]+)\s*=", lines[start])
    headers = re.findall(r"^\s*\[([\w.-]+)]", "\n".join(lines[:start]), re.MULTILINE)
    where = f", {'.'.join([*headers[-1:], key[1]])}" if key else ""
    return f"line {number}{where}: not valid TOML: {problem[:1].lower()}{problem[1:]}"


def _readings(lines: list[str]) -> Iterator[dict[str, Any]]:
    import tomllib

    for closing in _CLOSINGS:
        with suppress(tomllib.TOMLDecodeError):
            yield tomllib.loads("\n".join([*lines, closing]))


def _holds(value: Any, keys: Keys) -> bool:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return True
