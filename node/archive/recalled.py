"""Recognises what memspace itself put into a transcript, since it may be a third device's text.

Text that a hook pushed becomes `context`; a call to memspace and its answer are `recalled`. Neither
is searched or shared. Where an answer cannot be told from the output around it, all of it counts.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from memspace.node.sources.catalog import CATALOG
from memspace.node.sources.pieces import Piece
from memspace.origin import notes
from memspace.origin.frame import CAUTION, CLOSING, LEAD, MARK
from memspace.origin.record import DOCUMENT, Part

_CALLS, _RESULTS = ("command", "tool_call"), ("output", "tool_result")
_NO_CALL = Part("context", "")

_PACKET = rf"{LEAD}(?:all projects|the project )"
_OPENING = rf"{LEAD}[^\n]{{0,300}}?{re.escape(CAUTION)}"
_ITEMS = r"\n+(?:## |- (?:\\?\"|&quot;)).*"
_PUSHED = re.compile(
    r"(?s:^<hook_context>(?:(?!<hook_context>).)*?</hook_context>$)"  # Gemini's, for any hook
    rf"|(?s:{LEAD}(?:(?!{LEAD}).)*?){re.escape(CLOSING)}"
    rf'|(?s:{_PACKET}(?:(?!{LEAD}).)*?)^[^\w"\n]*Devices: .*'  # as `recall` prints it
    rf"|{_OPENING}.*(?:{_ITEMS})*|{_PACKET}.*(?:{_ITEMS})+",  # cut short by its host
    re.MULTILINE,
)

_TOOLS = r"memory_(?:search|show|status|recall|save|forget|index|fix|why|decisions)\b"
_OWN_TOOL = re.compile(rf"(?i:memspace)|{_TOOLS}")
# Some hosts call every MCP tool through one of their own, and name it in an argument.
_NAMED_TOOL = re.compile(rf"^(?:tool|name|tool_?[nN]ame): \S{{0,80}}{_TOOLS}", re.MULTILINE)

_MAY_ANSWER = (
    "audit|backup|browse|completions|config|copy|decisions|demo|device|digest|eval|export|filter|fix"
    "|forget|hook|hub|import|mcp|node|note|origin|origins|pair|parse|publish|pull|push|recall"
    "|restore|resume|search|secrets|sessions|sets|setup|share|shell|show|sources|star|store|token"
    "|history|usage|web|why"
)
_NO_ANSWER = ("sync", "index", "embed", "redact", "init", "status", "doctor", "note save")
# Anything may launch the program, so it is known by its subcommand, or a variable for one.
_OWN_COMMAND = re.compile(
    r"""memspace(?<![\w.-]memspace)(?:\.exe|\.client|@[\w.]+)?(?:[ \t"',]|[\\`^]\r?\n)+"""
    rf"""((?:{"|".join(_NO_ANSWER)}|{_MAY_ANSWER})(?![\w/-]|\.\w)|\$|\{{)"""
)
_DISCARDS = re.compile(r"(?:(?! -o| --out)[^>`#(])*(?<!\s2)> ?/dev/null(?: 2>(?:&1| ?/dev/null))?")
_PROSE_FILE = r"[\w./~-]+\.(?:md|txt|rst)"
_WRITES_PROSE = re.compile(
    rf"\bcat (?=[^\n;&|]*> ?({_PROSE_FILE})\s)(?:>>? ?\S+ )?<<-? ?(['\"]?)(\w+)\2(?: >>? ?\S+)?\n"
    r"(.*?)^\t*\3$",
    re.DOTALL | re.MULTILINE,
)

_LITERAL = r"""(?:"\$\(cat <<'(?P<end>\w+)'\n.*?\n\s*(?P=end)\s*\)"|'[^']*')"""
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_STEP = re.compile(rf"(?:(?<!\S)#[^\n]*|{_LITERAL}|{_QUOTED}|\\.|[<>]&|&>|[^;&|\n])+", re.DOTALL)
_LITERAL_OR_QUOTED = re.compile(rf"{_LITERAL}|(?P<quoted>{_QUOTED})", re.DOTALL)
_LONGEST_SPLIT = 20_000
_GIT = r"git(?: -C \S+| --no-pager)*"
_ONLY_QUOTES = re.compile(
    rf"(?:{_GIT} (?:commit|tag|log|grep|stash)|gh (?:pr|issue)|grep|rg) |(?:echo|printf) [^>]*\Z"
)
_RUNS_TEXT = re.compile(r"\| *(?:sudo )?(?:\S*/)?(?:\w*sh|xargs|parallel)\b|\beval\b|<\(|--pre\b")
_FILTERS = r"cd|echo|printf|cat|head|tail|grep|rg|sed|sort|uniq|wc|less|nl|ls|true"
_NO_WORK = re.compile(
    rf"(?:(?:then|else|do) +)?(?:(?:{_FILTERS}|export|sleep|for|fi|done)(?!\S)|[}})#])"
)
_SHOWS_COMMITS = re.compile(rf"{_GIT} (?:log|show|commit|tag|blame|shortlog|reflog)\b|gh (?:pr|is)")
_ONLY_READS = re.compile(rf"(?:{_FILTERS}|git|gh)(?!\S)")
_READER = re.compile(r"(?i)(?:read|view|grep)(?:_?(?:file|search))?(?:_v\d)?")
_SAVED_IN = re.compile(r"(?:>|\btee(?: -a)? ) *[\"']?(?!/dev/)(?:[^\s;&|]*/)?([\w.-]+)")

# An answer may also come by an alias, a script, a pipe, a background job or a saved file. Its refs
# give it away. The pattern starts at the colon, which makes it quick on long output.
_SOURCES = "|".join([DOCUMENT, notes.SOURCE, *(entry.name for entry in CATALOG)])
_REF_END = re.compile(rf":(?:{_SOURCES})/[a-z2-7]{{10}}(?![\w-]|\.\w|/\D)(?:/p?\d+)*")
_ORIGIN = re.compile(r"(?<![\w.-])[\w.-]*\w/\w[\w.-]{0,63}\Z")
_LONGEST_LEAD = 200
# How memspace's answers set a ref off, which a sentence that cites one does not.
_AS_IN_AN_ANSWER = re.compile(r'(?:^.{0,3}[`\[]?|["\t]|["\s] \(|\d\.? +)\0|\0(?:  |["\t]|: | ·)')
_AS_IN_A_SENTENCE = re.compile(r"(?i)\b(?:see|in|per|from|refs?|cf\.?|context):? [`(<]?\0")


def flag_recalled(parts: list[Part], pieces: list[Piece] | None = None) -> None:
    """Also corrects parts that were flagged before. Each keeps its place, and so its ref.

    What is split off a part is appended, with a piece of its own if the turn has `pieces`.
    """
    call, answers = _NO_CALL, False
    saved: set[str] = set()
    for place, part in enumerate(parts[:]):
        kind, pushed = part.kind, ""
        if kind in _RESULTS:
            own = answers or _is_own_tool(part.tool)
            has_packet = not own and MARK in part.text
            if has_packet or (not own and part.text.endswith("</hook_context>")):
                pushed = _take_pushed(part)
                own = has_packet and (CLOSING in part.text or bool(_PUSHED.search(part.text)))
            stands = part.recalled and not _can_judge(part, parts[place - 1])
            part.recalled = own or stands or _is_answer(part.text, call)
        else:
            call, answers = part, kind in _CALLS and _flag_call(part, saved)
            pushed = _take_pushed(part) if kind == "prompt" else ""
        if pushed:
            parts.append(Part("context", pushed))
            if pieces is not None:
                pieces.append(Piece(f"{pieces[place].id}+pushed", pieces[place].order))


def _can_judge(result: Part, before: Part) -> bool:
    """A parser may know more of a result without its call, and a cut may have cost its ref."""
    paired = before.kind == ("command" if result.kind == "output" else "tool_call")
    return paired and before.tool == result.tool and " characters left out]\n" not in result.text


@lru_cache(maxsize=1024)
def _is_own_tool(tool: str | None) -> bool:
    return bool(tool and _OWN_TOOL.search(tool))


def _take_pushed(part: Part) -> str:
    """In a result, what lacks the closing line is a host's doing only if it comes last."""
    text = part.text
    if "<hook_context>" not in text and MARK not in text:
        return ""
    pushed = []
    for found in reversed(list(_PUSHED.finditer(text))):
        before, after = text[: found.start()].rstrip(), text[found.end() :].lstrip()
        if part.kind == "prompt" or not after or CLOSING in found[0]:
            text = f"{before}\n\n{after}" if before and after else before or after
            pushed.append(found[0])
    if text or (part.kind != "prompt" and CLOSING in part.text):
        part.text = text
        return "\n\n".join(reversed(pushed))
    if part.kind == "prompt":
        part.kind = "context"
    return ""


def _flag_call(call: Part, saved: set[str]) -> bool:
    """Whether its result may hold an answer. `saved` collects the files that one was put in."""
    text, answers = call.text, False
    if call.kind == "command":
        call.recalled = False
        if "memspace" in text and (subcommands := _subcommands(text)):
            answers = any(name not in (*_NO_ANSWER, "") for name in subcommands)
            call.recalled = not any(map(_is_work, _steps(text))) or any(_refs_in(text))
            saved.update(_SAVED_IN.findall(text) if answers else ())
    elif _is_own_tool(call.tool) or ("memory_" in text and _NAMED_TOOL.search(text)):
        call.recalled = True
    reads_saved = bool(saved) and not saved.isdisjoint(re.findall(r"[\w.-]+", text))
    return answers or call.recalled or reads_saved


def _steps(command: str) -> list[tuple[str, bool]]:
    """Its simple commands, each with whether it reads from a pipe."""
    if len(command) > _LONGEST_SPLIT:
        return [(command, False)]
    steps = ((step[0].strip(" \t({"), step.start()) for step in _STEP.finditer(command))
    return [(s, command[:at].endswith("|") and command[at - 2] != "|") for s, at in steps if s]


def _subcommands(command: str) -> list[str]:
    """Those of memspace that it may run, each empty if its output is thrown away.

    A commit message, a pattern or a page of prose only mentions one.
    """
    if len(command) > _LONGEST_SPLIT or _RUNS_TEXT.search(command):
        return _OWN_COMMAND.findall(command)
    return [
        "" if _DISCARDS.fullmatch(step) else name
        for step, _ in _steps(_WRITES_PROSE.sub(_unless_it_may_run, command))
        for name in _OWN_COMMAND.findall(step)
        if not (step.startswith("#") or _only_quotes(step))
    ]


def _unless_it_may_run(heredoc: re.Match[str]) -> str:
    file, quote, _, body = heredoc.groups()
    is_used = heredoc.string.count(file.rpartition("/")[2]) > 1 + body.count(file)
    return heredoc[0] if is_used or (not quote and re.search(r"\$\(|`", body)) else "cat"


def _only_quotes(step: str) -> bool:
    expanded = _LITERAL_OR_QUOTED.sub(lambda found: found["quoted"] or "", step)
    return bool(_ONLY_QUOTES.match(step)) and not re.search(r"\$\(|(?<!\\)`", expanded)


def _is_work(step: tuple[str, bool]) -> bool:
    text, piped = step
    return not (piped or _NO_WORK.match(text) or _subcommands(text))


def _is_answer(text: str, call: Part) -> bool:
    """A ref is a mere citation only in what is known to show commits or files."""
    if not (_REF_END.search(text) and (lines := list(_refs_in(text)))):
        return False
    steps = [step for step, _ in _steps(call.text)] if call.kind == "command" else []
    reads = all(map(_ONLY_READS.match, steps)) if steps else _READER.fullmatch(call.tool or "")
    if not reads:
        return True
    commits = any(map(_SHOWS_COMMITS.match, steps))
    return any(
        _AS_IN_AN_ANSWER.search(line) or not (commits or _AS_IN_A_SENTENCE.search(line))
        for line in lines
    )


def _refs_in(text: str) -> Iterator[str]:
    """The surroundings of each ref on its line, with a NUL in its place."""
    for end in _REF_END.finditer(text):
        lead = text[max(0, end.start() - _LONGEST_LEAD) : end.start()].rpartition("\n")[2]
        if origin := _ORIGIN.search(lead):
            yield f"{lead[: origin.start()]}\0{text[end.end() : end.end() + 2]}"
