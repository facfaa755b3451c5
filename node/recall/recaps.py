"""The latest prompts and the last session. An agent acts on these, so what is unsure is unsaid."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from memspace.node.archive.blobs import from_milliseconds, unpack_light
from memspace.node.archive.reader import VISIBLE, Reader
from memspace.node.recall.finding import is_applied_edit
from memspace.node.recall.messages import questions_of
from memspace.origin.commits import commits_in
from memspace.origin.failures.commands import programs
from memspace.origin.failures.endings import endings, is_change, output_of
from memspace.origin.failures.evidence import proven_ending
from memspace.origin.failures.lines import error_lines
from memspace.origin.failures.retries import CHECKS, Attempt
from memspace.origin.plain_text import one_line
from memspace.origin.ranking import timestamp
from memspace.origin.recall import Quote, Recap
from memspace.origin.record import Part, Record
from memspace.origin.small_talk import says_little

UNANSWERED = _NO_REPLY, _NO_ANSWER = "no reply to: ", "no answer to the agent's: "

_LOOKED_AT = 500
_MOST_PROMPTS = 8
_MOST_READ = 30
"""Turns read for prompts, turns of the last session, and later records of other sessions."""
_MOST_FILES = 8
_MOST_COMMANDS = 3
_WIDTH = 200
_COMMAND_WIDTH = 80
_RETELLS = re.compile(r"(?i)\W*(?:analysis|summary|1\. |this session is being continued)")
"""What a compaction leaves at the start of a session, which is no task."""
_COMPLAINS = re.compile(
    r"(?i)err|fail|fatal|conflict|not|n't|expect|denied|refused|:\d+:\d|\.(?!go)\w+:\d"
)
"""The end of an output that was cut short may be a line that says nothing of the failure."""
_SUBSTANTIAL = 24
"""Bytes, since a character of Chinese says as much as several letters."""
ROUTINE = re.compile(
    r"(?i)(?:(?:ok|okay|yes|great|good|thanks|now|please|and|then|let'?s|can you)\W+)*"
    r"(?:commit|push|merge|thank|looks? good|"
    r"(?:open|create|make) (?:a|the) (?:\w+ )?(?:pr\b|pull|commit))"
)
_COURTESY = re.compile(
    r"(?i)\b(?:(?:any|some)thing (?:else|more|specific|in particular)|any (?:other|more|further"
    r"|questions|changes)|(?:want|like|need) me to|let me know|ready (?:to|for)|can i help|next\?"
    r"|(?:would|do) you (?:like|want) (?:to|an?|any|help)|make sense|sounds? good|looks? (?:good"
    r"|right|ok)|(?:that|this) help|(?:shall|should) (?:i|we) (?!.* or )|how (?:does|is) (?:that"
    r"|this|it))|还有(?:什么|其他)|需要我|要我"
)
_POINTS_BACK = re.compile(
    r"(?i)\b(?:which|what) (?:\w+ )?(?:approach|option|one|way|direction|of th\w+|would|do you)\b"
    r"|^(?:is|was|does|did|are|were) (?:this|that|these|those)\b|\bproceed\?"
)
"""A question that means nothing without the reply that it ends."""
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\w[.)]) ")
_IS_GONE = re.compile(r"\[(?:deleted|moved to .*)\]")
_UNDOES = re.compile(r"\b(?:git|rm|mv) ")
_SCRATCH = re.compile(r"/(?:private/)?(?:tmp|var/folders)/|(?:~|/.*)/\.\w+/(?:plans|projects)/")


def newest(reader: Reader, condition: str, **values: str) -> Iterator[tuple[int, int, bytes]]:
    """Ids, times and outlines. Those from the future, or with no time, come last."""
    for dated in ("r.time <= :horizon", "r.time > :horizon", "r.time IS NULL"):
        yield from reader.rows(
            f"""SELECT id, time, light FROM records r WHERE {condition} AND {dated}
                  AND NOT abandoned AND {VISIBLE} ORDER BY time DESC, id DESC LIMIT {_LOOKED_AT}""",
            **values,
        )


def recent_work(
    reader: Reader, workspaces: list[str], without: Sequence[str]
) -> tuple[list[Quote], Recap | None]:
    """What people typed, the latest first, and the session that last had something to do."""
    condition = """r.workspace = :workspace AND r.time IS NOT NULL
        AND r.session NOT IN (SELECT value FROM json_each(:without))
        AND (SELECT source NOT IN ('terminal', 'doc', 'note') AND parent IS NULL
             FROM sessions WHERE key = r.session)"""
    latest: list[tuple[float, int]] = []
    for workspace in workspaces:  # one at a time, so that each is a walk down an index
        rows = newest(reader, condition, workspace=workspace, without=json.dumps(without))
        asked = (
            (timestamp(from_milliseconds(time)), id_)
            for id_, time, light in rows
            if any(part.kind in ("prompt", "summary") for part in unpack_light(light).outline)
        )
        latest += islice(asked, _MOST_READ)
    ids = [id_ for _, id_ in sorted(latest, reverse=True)[:_MOST_READ]]
    records = (record for id_ in ids for _, record in reader.records([id_]))
    if not ids or not (last := next(records, None)):
        return [], None
    quotes = (quote for each in ([last], records) for record in each for quote in _quotes(record))
    return list(islice(quotes, _MOST_PROMPTS)), recap_of(reader, last.ref.session)


def _quotes(record: Record) -> list[Quote]:
    """Its first prompt that says something. Later ones steer work that is over by now."""
    typed = [part.text for part in record.parts if part.kind == "prompt"]
    telling = [one_line(text, _WIDTH) for text in typed if not says_little(text)]
    return [Quote(ref=record.ref, time=record.time, text=text) for text in telling[:1]]


def recap_of(reader: Reader, session: str) -> Recap:
    """From its first turns, which say what was asked, and its last ones."""
    rows = reader.rows(
        f"""SELECT id FROM records r WHERE session = :session AND NOT abandoned AND {VISIBLE}
            ORDER BY time, number""",
        session=session,
    )
    ids = [id_ for (id_,) in rows[:3] + rows[3:][-_MOST_READ:]]
    records = [record for _, record in reader.records(ids)]
    parts = [part for record in records for part in record.parts]
    mended, failing = outcomes(parts)
    still_failing = [*failing.values()][-_MOST_COMMANDS:]
    unanswered = _unanswered(records[-1].parts)
    if still_failing or unanswered:
        later = [part for record in _later_records(reader, ids[-1]) for part in record.parts]
        since = outcomes([*parts, *later])[1].values()
        still_failing = [each for each in still_failing if each in since]
        went_on = _did_work(later)
        unanswered = [] if went_on else unanswered
    return Recap(
        ref=records[-1].ref.at(),
        time=max((time for r in records for time in (r.time, r.ended)), key=timestamp),
        asked=_requests(records, unanswered),
        edited=_some_of(edited_files(parts), is_whole=len(ids) == len(rows)),
        failed=mended,
        left_open=[*still_failing, *unanswered],
    )


def _did_work(parts: Sequence[Part]) -> bool:
    return any(map(is_applied_edit, parts)) or bool(commits_in(parts))


def edited_files(parts: Sequence[Part]) -> list[str]:
    """The latest first, without those that were removed, or whose edits git threw away."""
    edited: dict[str, bool] = {}
    """Each with whether an edit of it was committed."""
    committing = {commit.part for commit in commits_in(parts)}
    for index, part in enumerate(parts):
        if part.recalled:
            continue
        if index in committing:
            edited = dict.fromkeys(edited, True)
        if is_applied_edit(part) and part.path and not _SCRATCH.match(part.path):
            is_committed = edited.pop(part.path, False)
            if not _IS_GONE.fullmatch(part.text):
                edited[part.path] = is_committed
        elif part.kind == "command" and part.status == "success" and _UNDOES.search(part.text):
            for words in (program.words for program in programs(part.text)):
                edited = {p: safe for p, safe in edited.items() if safe or not _discards(words, p)}
                edited = {p: safe for p, safe in edited.items() if not _removes(words, p)}
    return [*reversed(edited)]


def _removes(words: tuple[str, ...], path: str) -> bool:
    name, *given = words[1:] if words[0] == "git" and words[1:] else words
    if name not in ("rm", "mv") or "--cached" in given:
        return False
    names = [word.removeprefix("./").rstrip("/") for word in given if word[:1] != "-"]
    gone = names[:-1] if name == "mv" else names
    return any(
        each.endswith(f"/{path}") or f"{path}/".startswith(f"{each}/") for each in gone if each
    )


def _discards(words: tuple[str, ...], path: str) -> bool:
    if words[:2] == ("git", "reset"):
        return "--hard" in words
    if words[:2] not in (("git", "checkout"), ("git", "restore")):
        return False
    if "--staged" in words and "--worktree" not in words:
        return False
    # Before `--`, a bare word may be a branch that is named like a folder.
    names = words[words.index("--") + 1 :] if "--" in words else [w for w in words if "." in w]
    names = [name.removeprefix("./").rstrip("/") for name in names]
    return any(n in (".", "") or n.endswith(f"/{path}") or f"/{n}/" in f"/{path}/" for n in names)


def _some_of(edited: Sequence[str], is_whole: bool) -> list[str]:
    """The latest files, and a last entry that says so if there are others."""
    shown = [one_line(path, _WIDTH) for path in reversed(edited[:_MOST_FILES])]
    if more := len(edited) - len(shown):
        return [*shown, f"and {'' if is_whole else 'at least '}{more} more"]
    return shown if is_whole or not shown else [*shown, "and perhaps more"]


def _requests(records: Sequence[Record], unanswered: Sequence[str]) -> str:
    """The first, and on a second line the last, if that says much and is not left open."""
    first, *later = [*filter(None, map(request_of, records))] or [""]
    last = next((text for text in reversed(later) if not ROUTINE.match(text)), first)
    is_told = last == first or any(last in each for each in unanswered)
    return first if is_told or len(last.encode()) < _SUBSTANTIAL else f"{first}\n{last}"


def request_of(record: Record) -> str:
    """A plan's heading, a delegated task, or what was typed."""
    opening = next((part for part in record.parts if part.kind != "context"), None)
    if opening and opening.kind == "summary" and not _RETELLS.match(opening.text):
        text = opening.text.strip()
        return one_line(text.partition("\n")[0].lstrip("# ") if text[:1] == "#" else text, _WIDTH)
    return "".join(quote.text for quote in _quotes(record))


def _later_records(reader: Reader, last: int) -> list[Record]:
    """Of subagents, other sessions and the person's shell, since the last turn began."""
    rows = reader.rows(
        f"""SELECT id FROM records r
            WHERE workspace = (SELECT workspace FROM records WHERE id = :id)
              AND time >= (SELECT time FROM records WHERE id = :id) AND id != :id
              AND NOT abandoned AND {VISIBLE} ORDER BY time DESC, id DESC LIMIT {_MOST_READ}""",
        id=last,
    )
    return [record for _, record in reader.records([id_ for (id_,) in reversed(rows)])]


def outcomes(parts: Sequence[Part]) -> tuple[list[str], dict[int, str]]:
    """The commands that were made to pass, and by place those that still fail, with errors."""
    mended: list[str] = []
    failing: dict[int, str] = {}
    judged: list[int] = []
    for place, ending in endings(parts):
        command, output = parts[place].text, output_of(parts, place)
        attempt = Attempt(command, output)
        # Only the last failure of each piece of work says how that work stands.
        repeated = any(attempt.retried_by(parts[n].text, output_of(parts, n)) for n in judged)
        judged.append(place)
        if repeated:
            continue
        name = _name_of(command, attempt)
        if ending.is_over:
            reruns = (
                attempt.retried_by(parts[n].text, output_of(parts, n))
                for n in range(ending.end, len(parts))
                if parts[n].kind == "command" and parts[n].status == "success"
            )
            if attempt.purpose in CHECKS and "same" in reruns:
                proven = proven_ending(parts, place, error_lines(output))
                mended += [name] if proven.passed else []
        elif _still_fails(parts, place, attempt):
            error = one_line(" ".join(error_lines(output)), _WIDTH // 2)
            error *= bool(_COMPLAINS.search(error))
            failing[place] = f"{name}: {error}" if error else name
    return [*dict.fromkeys(mended)][:_MOST_COMMANDS][::-1], dict(reversed(failing.items()))


def _name_of(command: str, attempt: Attempt) -> str:
    """Of a chain, only the link that failed."""
    if attempt.culprit:
        command = " ".join(map(_as_typed, [*attempt.culprit.launch, *attempt.culprit.words[1:]]))
    return one_line(command, _COMMAND_WIDTH)


def _as_typed(word: str) -> str:
    return f"'{word}'" if re.search(r"[\s|;&]", word) else word


def _still_fails(parts: Sequence[Part], place: int, attempt: Attempt) -> bool:
    """Any later change may have mended it unseen, and a person who moved on has let it go."""
    later = parts[place + 1 :]
    prompts = sum(part.kind == "prompt" for part in later)
    if any(map(is_change, later)) or prompts > 1:
        return False
    passed = (part.text for part in later if part.kind == "command" and part.status == "success")
    purposes = {program.purpose for text in passed for program in programs(text)}
    if attempt.purpose in CHECKS and attempt.in_code:
        return attempt.purpose not in purposes  # another way to run it may have passed
    return not prompts and purposes <= {"look"}


def _unanswered(parts: Sequence[Part]) -> list[str]:
    """A last prompt or question that nothing followed, not even the person's own interruption."""
    last = parts[-1] if parts else Part("context", "")
    if last.kind == "prompt" and not says_little(last.text):
        return [_NO_REPLY + one_line(last.text, _WIDTH)]
    asked = questions_of(last) if last.kind == "tool_call" else []
    if last.kind == "reply" and not _did_work(parts):
        asked += _closing_question(last.text)  # after work that is done, it only offers more
    direct = [each for each in asked if not (_COURTESY.search(each) or _POINTS_BACK.search(each))]
    return [_NO_ANSWER + one_line(each, _WIDTH) for each in direct[:1]]


def _closing_question(reply: str) -> list[str]:
    """The last sentence, or the one before a list of options. Two words only point at those."""
    lines = [line.replace("**", "").strip() for line in reply[-2000:].split("\n") if line.strip()]
    while lines and _LIST_ITEM.match(lines[-1]) and not lines[-1].endswith(("?", "？")):
        lines.pop()
    sentence = re.split(r"(?<=[.!?]) +|(?<=[。！])", lines[-1])[-1] if lines else ""
    return [sentence] if sentence.endswith(("?", "？")) and len(sentence.encode()) > 15 else []
