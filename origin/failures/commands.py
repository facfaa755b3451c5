"""Splits a command line into the programs that it runs, and says what each is for."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Purpose = Literal["look", "chore", "test", "lint", "build", "other"]
"""A chore, such as `git add`, changes something but is seldom what fails."""

_LONGEST = 50_000
_MOST = 100
"""Programs of one line, and words of each."""
_SCRIPT = r"""(?s)(?:\S*/)?(?:ba|z)?sh -l?c (['"])((?:(?!\1).)*+)\1"""
_HEREDOC = r"""(?ms)<<-? ?['"]?(\w+)['"]?([^\n]*)\n(.*?)(?:^\s*\1$|\Z)"""
_WORD = r"""(?:[^\s;&|()<>'"\\$]++|'[^']*+'|"(?:[^"\\]|\\.)*+"|\$\([^()]*+\)|\$|\\[^\n])++"""
_TOKEN = rf"(?s)\\\n|#[^\n]*|(&&|\|\||\|&?|[;\n]|&(?!>))|([\d&]?[<>]++&? *+(?:{_WORD})?)|({_WORD})"
_LAUNCHERS = (
    r"(?:(?:[A-Za-z_]\w*=\S*|sudo|time|env|nohup|exec|do|then|else|if|while|[!{]|g?timeout \d+\w?"
    r"|(?:npx|bunx|uvx)(?: -y| --yes)?|(?:uv|poetry|pipenv|pdm|hatch) run|pnpm dlx"
    r"|docker(?:.compose)? exec(?: -\S+)* \S+|docker.compose run(?: -\S+)* \S+"
    r"|(?:ba)?sh(?= \S+\.sh)"
    r"|(?:bundle|pnpm|npm|yarn|mise) exec(?: --)?|(?:\S*/)?python[\d.]* -m)(?: |$))*"
)
_GIT_OPTIONS = r"^git(?: -[Cc] \S+| --no-pager)+"

_LOOKS = (
    r"(?:ls|ll|dir|tree|cat|bat|nl|head|tail|less|more|[ef]?grep|rg|ag|fd|awk|cut|tr|sort|uniq|wc"
    r"|(?:z|bz|xz|zstd)(?:cat|grep)|unzip -[pl]|tmux capture-pane|adb .*logcat"
    r"|(?:pm2|vercel|wrangler|railway|modal|firebase|serverless) logs"
    r"|kubectl .*exec .*-- (?:cat|tail|grep|ls)"
    r"|ssh .*(?:tail|cat|logs|journalctl|grep)\S*|tee|jq|yq|xxd|od|strings|column|diff|cmp|comm"
    r"|stat|file|du|df|which|whereis|type|test|\[\[?"
    r"|cd|pushd|popd|pwd|echo|printf|true|false|:|sleep|wait|exit|clear|history|man|date|whoami|id"
    r"|uname|printenv|ps|pgrep|lsof|ss|netstat|top|htop|basename|dirname|realpath|readlink|read"
    r"|md5|\w+sum|for|done|fi|\}|set|journalctl|dmesg|memspace|command -v"
    r"|(?i:get-\w+|select-\w+|test-path|findstr|where)"
    r"|sed(?!.* -\w*i)|find(?!.* -(?:delete|exec (?:rm|sed|chmod)))|xargs(?: -\S+)* (?:grep|cat|ls"
    r"|wc)"
    r"|git (?:status|diff\S*|log|show\S*|grep|blame|rev-\w+|ls-\w+|cat-file|reflog|describe"
    r"|shortlog"
    r"|merge-base|check-ignore|count-objects|for-each-ref|\w+ (?:list|show)|config(?: -\S+)* \S+$"
    r"|(?:branch|tag|remote)(?: -[avr]+| --(?:show-current|all))*$|branch.* --(?:list|contains))"
    r"|(?:gh|glab) (?:\w+ (?:view|list|diff|status|checks|watch)|api(?!.* (?:-[XfF]|--method)\b))"
    r"|(?:docker|podman|docker.compose|kubectl|helm|systemctl)(?: -\S+(?: \w\S*)?)*"
    r" (?:logs|ps|images|inspect|get|describe|status|list)|(?:aws|gcloud|az|fly|heroku) .*logs"
    r"|(?:npm|pnpm|yarn|pip3?|uv pip|go|cargo|brew|apt) (?:ls|list|show|view|info|why|doc|env|tree)"
    r"|\S+ (?:help|version|-[vV]$)|.* (?:--help|-h$|--version$))(?: |$)"
)
_CHORES = (
    r"(?:git (?:add|fetch|stash(?! pop| apply))|mkdir|touch|rm|cp|mv|chmod|export|source|\.|cat"
    r"|echo"
    r"|printf|p?kill|(?:gofmt|goimports|black|isort|prettier)(?!.* --check)"
    r"|(?:\S+ ){1,2}(?:fmt|format)(?!.* --check))(?: |$)"
)
_RUNNERS = r"make|gmake|just|task|mise|rake|tox|nox|bazel|nx|turbo|(?:ba|z)?sh|.*\.sh"
_FAMILIES = {
    "js": r"npm|pnpm|yarn|bun|deno|node|jest|vitest|mocha|playwright|cypress|(?:vue-)?tsc|eslint"
    r"|biome|oxlint|prettier|vite|next|webpack|ng",
    "python": r"python[\d.]*|pytest|unittest|mypy|pyright|ruff|flake8|pylint|black",
    "go": r"go|gotestsum|golangci-lint|staticcheck",
    "rust": r"cargo|rustc",
    "jvm": r"mvnw?|gradlew?|sbt|javac",
    "other": r"dotnet|swift|xcodebuild|mix|flutter|dart|zig|rspec|rubocop|rails|phpunit|phpstan"
    r"|composer|ctest|cmake|ninja|gcc|g\+\+|clang|shellcheck|terraform|tflint|pre-commit",
}
_CHECKS: dict[Purpose, str] = {
    "test": r"\w*tests?|jest|mocha|rspec|phpunit|gotestsum|e2e|verify",
    "lint": r"\w*lint|clippy|vet|ruff|flake8|black|prettier|biome"
    r"|rubocop|\w*check|mypy|pyright|phpstan|validate",
    "build": r"build|compile\w*|tsc|javac|rustc|gcc|clang|ninja|assemble|package",
}


class Program(NamedTuple):
    """One simple command."""

    words: tuple[str, ...]
    """Its name without a folder, and its arguments. Launchers and redirections are left out."""
    launch: tuple[str, ...]
    """What stood before the arguments: variables, launchers and the name as it was typed."""
    purpose: Purpose
    folder: str
    """Where an earlier `cd` of the line led."""
    piped: bool
    """It reads another's output."""
    saves: bool
    """Its output goes to a file."""
    hidden: bool
    """The line's exit status may be 0 though it failed."""


@lru_cache(maxsize=1024)
def programs(command: str) -> tuple[Program, ...]:
    text = command[:_LONGEST]
    if script := re.fullmatch(_SCRIPT, text):
        text = script[2]
    if "<<" in text:
        text = re.sub(_HEREDOC, _as_one_word, text)
    simple: list[tuple[str, list[str], list[str]]] = [("", [], [])]
    for operator, redirection, word in re.findall(_TOKEN, text):
        if operator and simple[-1][1]:
            simple.append((operator, [], []))
        elif word:
            simple[-1][1].append(word.strip("'\""))
        elif redirection:
            simple[-1][2].append(redirection)
    simple = [(op, words[:_MOST], saved) for op, words, saved in simple if words]
    del simple[_MOST // 2 : -_MOST // 2]
    last_break = max(
        (n for n, each in enumerate(simple) if each[0] in (";", "\n", "||")), default=0
    )
    found, folder = [], ""
    for place, (operator, typed, redirections) in enumerate(simple):
        launch, words = _without_launchers(typed)
        if not words:
            continue
        saves = any(re.match(r"[1&]?>+ *+(?!&|/dev/)", each) for each in redirections)
        feeds = any(each[0] in ("|", "|&") for each in simple[place + 1 : place + 2])
        folder = words[-1].rstrip("/") if words[0] == "cd" else folder
        piped, hidden = operator in ("|", "|&"), feeds or place < last_break
        found.append(Program(words, launch, _purpose(words, saves), folder, piped, saves, hidden))
    return tuple(found)


def _as_one_word(heredoc: re.Match[str]) -> str:
    body = re.sub(r"""['"\\()]""", " ", heredoc[3])
    return f"'{body}'{heredoc[2]}"


def _without_launchers(typed: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    launchers = re.match(_LAUNCHERS, _joined(typed))
    start = len(launchers[0].split()) if launchers else 0
    if start >= len(typed):
        return (), ()
    name = re.split(r"[/\\]", typed[start])[-1].removesuffix(".exe")
    return tuple(typed[: start + 1]), (name, *typed[start + 1 :])


def _joined(words: list[str] | tuple[str, ...]) -> str:
    """With a stand-in for spaces within a word, so that no pattern reads a message as arguments."""
    return " ".join("_".join(word[:100].split()) or "_" for word in words[:30])


def outline(words: tuple[str, ...]) -> str:
    """For patterns that expect a subcommand right after the name."""
    return re.sub(_GIT_OPTIONS, "git", _joined(words))


def _purpose(words: tuple[str, ...], saves: bool) -> Purpose:
    text = outline(words)
    if re.match(_LOOKS, text):
        writes = saves and words[0] in ("cat", "echo", "printf")
        return "chore" if writes else "look"
    if re.match(_CHORES, text):
        return "chore"
    if family(words[0]) is None or re.match(r"\S+ (?:install|add|i|get|remove|-[ce])(?: |$)", text):
        return "other"
    for word in [word for word in text.split() if not word.startswith("-")][:4]:
        names = re.split(r"[:_.-]", word.rpartition("/")[2])
        for purpose, pattern in _CHECKS.items():
            if any(re.fullmatch(pattern, name) for name in names):
                return purpose
    return "other"


@lru_cache(maxsize=256)
def family(name: str) -> str | None:
    """Of a developer's tool: its language, or "" if it runs tasks in any."""
    if re.fullmatch(_RUNNERS, name):
        return ""
    found = next((key for key, names in _FAMILIES.items() if re.fullmatch(names, name)), None)
    return name if found == "other" else found


def only_looks(command: str) -> bool:
    return all(program.purpose == "look" for program in programs(command))
