"""Makes a record's title from its own parts, as its reader may see them, and a shell's."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from memspace.origin.commits import commits_in
from memspace.origin.plain_text import one_line
from memspace.origin.record import Part

WIDTH = 100
_THEN = " → "
_KINDS = ("prompt", "command", "summary", "reply", "output", "edit", "tool_call")
_FEWEST_WORDS = 4
_LONGEST_STOCK = 60
_READ = 8000
_STOCK = """
    a again agree agreed ahead all alright also amend and approve approved awesome both branch can
    carry change changes check clear commit compact continue cool correct could create did do done
    draft encrypted exactly fine fix for go going good great hello hey hi hmm implement is it
    just keep left let lets lgtm ll looks main make me merge model next nice no nope now ok okay on
    open option out perfect plan please pls pr proceed push ready rebase resume retry right run
    s ship so sound sounds start sure thank thanks that the them then these this those to
    try up we with y yea yeah yep yes you yup image
    ja nein weiter bitte danke oui non merci continuez sí si vale dale sigue continúa gracias sim
    да нет давай дальше продолжай спасибо ок 好 好的 继续 可以 是 是的 提交 谢谢 はい 続けて
    お願いします 네 응 계속 mach das passt gut genau super nochmal und 好吧 继续吧 提交吧
    对的 没问题
"""
_STOCK_WORDS = frozenset(_STOCK.split())
_MAIN_REQUEST = r"(?s).*(?:Primary Request and Intent|<overall_goal>)[*:\s-]*(?:[\w ]+\*\*: )?"
_NO_STATEMENT = r"(?i)^\W*\||:[* ]*$|\blet me\b"
_MARKDOWN = r"^(?:[#>*-]+ |\d+\. )?(?:\*\*)?|(?<= )\*\*|\*\*(?!\S)"
_TAG = r"</?[a-z]+[_-][\w-]+(?: [^<>\n]*)?>"
_TOOLS_OWN = r"/[a-z][\w:-]*(?: \S+)?"
_IDLE = r"(?:(?:cd|pushd|popd|z|ls|ll|la|l|pwd|clear|reset|exit|history|memspace)(?: .*)?)?"
_MINOR = (
    r"(?:cat|less|man|which|echo|head|tail|tree|grep|rg|find|top|htop|ps|source|export|fg|mkdir"
    r"|git (?:status|diff|log|show|branch|add|pull|fetch|stash))(?: |$)"
)
_LEADING_CD = r"^cd \S+ *(?:&&|;) *"
_MOST_COMMANDS = 3


def title_of(parts: Sequence[Part]) -> str:
    """The request. One that is too short to tell turns apart is followed by what was done."""
    own = [part for part in parts if part.kind != "context" and not part.recalled]
    request = _request(own)
    if request is None:
        firsts = (part for kind in _KINDS for part in own if part.kind == kind)
        return next((one_line(p.path or p.tool or p.text, WIDTH) for p in firsts), "")
    is_stock = _is_stock(request)
    if is_stock or (own[0].kind == "prompt" and _is_short(request)):
        done = next(_what_was_done(own[1:], is_stock), None)
        return one_line(f"{request}{_THEN}{done}", WIDTH) if done else request
    return request


def names_a_subject(title: str) -> bool:
    request, then, _ = title.partition(_THEN)
    return not (_is_stock(request) or (then and " " not in request))


def says_nothing(title: str) -> bool:
    return _THEN not in title and _is_stock(title)


def is_stub(title: str, kinds: Collection[str]) -> bool:
    """Whether nothing was said or done in a record, as in an unanswered `/clear`."""
    said = set(kinds) - {"context", "unknown"}
    return bool(kinds) and (not said or (said == {"prompt"} and _is(_TOOLS_OWN, title)))


def is_idle(command: str) -> bool:
    return all(_is(_IDLE, step.strip()) for step in re.split(r";|&&|\|\|", command))


def telling_commands(commands: Sequence[str]) -> list[str]:
    """Those that say what a shell was used for: commits, then what was run most."""
    uses = Counter(command for command in commands if not is_idle(command))
    work = [command for command in uses if not re.match(_MINOR, _without_cd(command))]
    best = sorted(work or uses, key=lambda c: (not _commits(c), -uses[c]))
    return best[:_MOST_COMMANDS]


def _commits(command: str) -> bool:
    """With a message, which says what was done."""
    return any(made.subject for made in commits_in([Part("command", command, status="success")]))


def of_commands(commands: Sequence[str]) -> str:
    return one_line(" · ".join(map(_without_cd, commands)), WIDTH)


def _without_cd(command: str) -> str:
    return re.sub(_LEADING_CD, "", command) or command


def _is(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, text))


def with_subject(title: str, subject: str) -> str:
    return one_line(f"{title} ({subject})", WIDTH)


def _request(parts: Sequence[Part]) -> str | None:
    """What set the turn going: a person's words, a plan, a notification or an agent's task."""
    if not parts or parts[0].path:  # a document's chunk is titled by its path
        return None
    first, is_answered = parts[0], any(part.kind == "tool_result" for part in parts[1:2])
    if first.kind == "prompt":
        return one_line(first.text.removeprefix("[image left out]\n"), WIDTH)
    if first.kind == "summary" or (first.tool == "task" and not is_answered):
        return one_line(_heading(first.text[:_READ]), WIDTH)
    return None


def _heading(text: str) -> str:
    if request := re.match(_MAIN_REQUEST, text):  # of a conversation that was compacted
        text = text[request.end() :]
    text = re.sub(_TAG, " ", text).strip() or text
    line, _, rest = text.partition("\n")
    if heading := re.match(r"#+ +(.+)", line):
        is_bare = heading[1].strip(": ").lower() in ("plan", "implementation plan", "context")
        return _heading(rest) if is_bare and rest.strip() else heading[1]
    return re.sub(_MARKDOWN, "", text if _is_short(line) or line.endswith(":") else line)


def _what_was_done(parts: Sequence[Part], any_step: bool) -> Iterator[str]:
    """The most telling first."""
    ran = [part for part in parts if part.status != "unknown"]
    yield from (made.subject for made in reversed(commits_in(parts)) if made.subject)
    for part in reversed(parts):
        for line in part.text[:_READ].split("\n", 6)[:6] if part.kind == "reply" else ():
            if not (_is_short(line) or _is_stock(line) or re.search(_NO_STATEMENT, line)):
                yield re.sub(_MARKDOWN, "", line)
    if any_step:
        yield from (p.text for p in parts if p.kind == "prompt" and not _is_short(p.text[:_READ]))
        if edited := dict.fromkeys(re.split(r"[/\\]", p.path)[-1] for p in ran if p.path):
            yield f"edited {', '.join(edited)}"
        commands = (part.text for part in reversed(parts) if part.kind == "command")
        yield from (command for command in commands if not command.startswith("git "))


def _is_short(text: str) -> bool:
    """Some scripts put no space between words."""
    if len(text.split(maxsplit=_FEWEST_WORDS)) >= _FEWEST_WORDS:
        return False
    return sum(character >= "\u0e00" for character in text) < 2 * _FEWEST_WORDS


def _is_stock(text: str) -> bool:
    """Whether it could be said in any session, as "ok", "commit and push" and "option 2" can."""
    if len(text) > _LONGEST_STOCK:
        return False
    words = re.findall(r"\w+", text.casefold())
    return all(word in _STOCK_WORDS or len(word) == 1 for word in words)
