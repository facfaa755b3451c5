"""Chooses what an agent is told unasked. Silence is the default."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.client.api.decisions import standing_decisions, struck_turns
from memspace.client.api.notes import notes_in, projects_by_origin
from memspace.client.api.recall import (
    Item,
    accepted_notes,
    count_tokens,
    cut,
    from_decision,
    from_note,
    guiding_decisions,
    item,
)
from memspace.node.recall.bearing import (
    Terms,
    bearing,
    is_lasting_question,
    is_same_question,
    telling_terms,
)
from memspace.node.recall.compaction import corrections, last_compaction
from memspace.node.recall.deciding import is_sure
from memspace.node.recall.finding import is_applied_edit
from memspace.node.recall.mending import Clues
from memspace.node.recall.recaps import UNANSWERED, recap_of
from memspace.node.recall.strikes import is_recorded, is_strike
from memspace.origin.failures.commands import programs
from memspace.origin.failures.endings import is_error, is_failed_work
from memspace.origin.failures.lines import error_lines, files_in
from memspace.origin.failures.marking import mark_hidden_failures
from memspace.origin.failures.recurring import (
    is_cut_short,
    is_located,
    is_marked,
    is_same,
    may_lie_in_setup,
    may_recur,
    other_findings,
    sets_up,
)
from memspace.origin.failures.retries import Attempt
from memspace.origin.notes import GLOBAL, StandingNote
from memspace.origin.origin import Where
from memspace.origin.plain_text import whole_characters
from memspace.origin.query import Query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import Fetch, RecallReply
from memspace.origin.recall import Decision, Failure, Fix, RecallQuery, Step
from memspace.origin.record import Part
from memspace.origin.registry import Registry
from memspace.origin.small_talk import says_little

BUDGET = 240
"""Tokens of all the items of one push."""
_ERROR, _STEPS, _RERUN, _REASON, _STATEMENT, _KEPT = 25, 100, 15, 45, 85, 50
"""The most tokens of each such text."""
_FIXES_WEIGHED, _DECISIONS_WEIGHED, _QUESTIONS_WEIGHED = 3, 20, 5
_MOST_FINDINGS, _ERRORS_TRIED = 12, 3
_MOST_FOR_A_PROMPT = 2
_LONGEST_PROMPT = 20_000
_MOST_TERMS = 40
_LINES_OF_A_COMPLAINT = 6


def for_failure(
    context: Context, command: str, output: str, exit_code: int | None, sessions: Sequence[str]
) -> list[Item]:
    """The known fix of a command's error."""
    parts = _as_parts(command, output, exit_code)
    is_work = is_failed_work(parts, 0)
    # A mere look may fail for want of a program, a daemon or a login.
    if not (is_work or (is_error(parts, 0) and _went_wrong(output))):
        return []
    is_cut = is_cut_short(command, output)
    in_code = Attempt(command, output).in_code

    def recurs(error: tuple[str, ...]) -> bool:
        return is_work and may_recur(error, in_code, is_cut)

    def errors_in(text: str) -> list[tuple[str, ...]]:
        every = dict.fromkeys([error_lines(text), *islice(other_findings(text), _MOST_FINDINGS)])
        return [e for e in every if recurs(e) or may_lie_in_setup(e)][:_ERRORS_TRIED]

    # Redaction takes long, and most failures are not worth a query.
    errors = errors_in(_redacted(context, output)) if errors_in(output) else []
    fixes = (_known_fix(context, e, command, _keys(sessions), Where(), recurs(e)) for e in errors)
    return next(filter(None, fixes), [])


def for_prompt(context: Context, prompt: str, sessions: Sequence[str]) -> list[Item]:
    """The one or two things that clearly bear on a prompt, whose words no guest is told."""
    if says_little(prompt):
        return []
    prompt, own = _redacted(context, prompt[:_LONGEST_PROMPT]), _keys(sessions)
    where = Where(projects=(*context.projects, GLOBAL), tell_only_mine=True)
    error, terms = error_lines(prompt), telling_terms(prompt)
    items = []
    if is_marked(error) and may_recur(error):
        items += _known_fix(context, error, "", own, Where(tell_only_mine=True))
    if terms.words:
        items += _statements(context, terms, own, where)
    if len(terms.words) > 1 and is_lasting_question(prompt):
        items += islice(_answers(context, prompt, terms, own, where), 1)
    return _within_budget(items)[:_MOST_FOR_A_PROMPT]


def after_compaction(context: Context, sessions: Sequence[str]) -> list[Item]:
    """The goal and what still fails; then, in turns, decisions, instructions and corrections."""
    where = Where(projects=(*context.projects, GLOBAL))
    found, _ = context.registry().recall(RecallQuery(notes=True), where)
    instructions = [from_note(n) for n in _notes(context, found) if n.kind == "instruction"]
    reader, struck = context.reader(), struck_turns(context, found)
    state: list[Item] = []
    decided: list[Item] = []
    corrected: list[Item] = []
    for summary in filter(None, map(reader.summary, _keys(sessions))):
        session = summary.ref.session
        recap = recap_of(reader, session)
        # A prompt or question that is still open is no failure.
        failing = (each for each in recap.left_open if not each.startswith(UNANSWERED))
        said = {"goal": recap.asked.partition("\n")[0], "still fails": "; ".join(failing)}
        state += [item(text, recap.ref, recap.time, label) for label, text in said.items() if text]
        query = Query(within=(summary.ref,), kinds=("prompt",), limit=_DECISIONS_WEIGHED)
        asked = RecallQuery(decisions=True, query=query)
        (made,), _ = Registry([context.local()]).recall(asked, Where())
        standing = (
            d for d in standing_decisions(context, [*found, made]) if d.ref.session == session
        )
        decided += [replace(i, label=i.label or "decided") for i in map(from_decision, standing)]
        judged = {decision.ref for decision in made.decisions if is_sure(decision)}
        corrected += [
            item(quote.text, quote.ref, quote.time, "the user corrected")
            for quote in corrections(reader, session)
            if quote.ref not in judged and (session, quote.ref.number) not in struck
        ]
    turns = (
        each for turn in zip_longest(decided, instructions, corrected) for each in turn if each
    )
    return _within_budget(replace(each, text=cut(each.text, _KEPT)) for each in (*state, *turns))


def _went_wrong(output: str) -> bool:
    """Of a look. A longer output is what was looked at, and a missing file is an answer."""
    return output.count("\n") < _LINES_OF_A_COMPLAINT and "no such file" not in output.lower()


def _keys(sessions: Sequence[str]) -> tuple[str, ...]:
    return tuple(session.rpartition("/")[2] for session in sessions)


def _redacted(context: Context, text: str) -> str:
    return context.history.strict_redactor.redact(whole_characters(text))


def _within_budget(items: Iterable[Item]) -> list[Item]:
    kept: dict[str, Item] = {}
    room = BUDGET
    for each in items:
        cost = count_tokens(each.line())
        if each.text not in kept and (cost <= room or not kept):
            kept[each.text], room = each, room - cost
    return [*kept.values()]


def _as_parts(command: str, output: str, exit_code: int | None) -> list[Part]:
    """Some hosts tell no status. Then the output is judged as if a pipe had hidden it."""
    call = Part("command", command, status="failure" if exit_code else "success")
    call.exit_code = exit_code
    if exit_code is None:
        call.text = f"{command}\ntrue"
    parts = [call, Part("output", output)]
    mark_hidden_failures(parts)
    return parts


def _known_fix(
    context: Context,
    error: tuple[str, ...],
    command: str,
    own: Sequence[str],
    where: Where,
    any_step: bool = True,
) -> list[Item]:
    """A session remembers its own fixes, unless it has been compacted since."""
    reader = context.reader()
    compacted = {session: last_compaction(reader, session) for session in own}
    query = Query(limit=_FIXES_WEIGHED, without_sessions=tuple(s for s in own if not compacted[s]))
    asked = RecallQuery(failure=Failure(error=error), query=query)
    found, _ = context.registry().recall(asked, where)

    def is_news(fix: Fix) -> bool:
        ref = fix.passed.ref
        since = compacted.get(ref.session)
        return not since or (ref.number or 0, ref.part or 0) < since

    fixes = [fix for reply in found for fix in reply.fixes if is_news(fix)]
    fixes = [fix for fix in fixes if is_same(error, fix.error.split("\n")) and _sure_steps(fix)]
    fixes = [fix for fix in fixes if not command or _suits(fix, command)]
    fixes = [fix for fix in fixes if any_step or _only_sets_up(fix)]
    if not fixes:
        return []
    projects = projects_by_origin(context, (fix.passed for fix in fixes))
    project = context.workspace.project

    def rank(fix: Fix) -> tuple[float, ...]:
        is_here = projects.get(fix.passed.ref.origin, fix.project) == project
        return is_here, fix.at_error is not None, timestamp(fix.passed.time)

    return [_from_fix(max(fixes, key=rank))]


def _only_sets_up(fix: Fix) -> bool:
    return not fix.abridged and all(map(sets_up, fix.steps))


def _suits(fix: Fix, command: str) -> bool:
    """Another way to put a command helps only one who runs that program."""
    if fix.passed.ref != fix.steps[-1].ref:
        return True
    now, then = (
        {p.words[0] for p in programs(text) if p.purpose != "look"}
        for text in (command, fix.failed.text)
    )
    return bool(now & then) or not (now or then)


def _sure_steps(fix: Fix) -> list[Step]:
    """Among other work, a step that is not tied to the error may only have preceded its end."""
    if fix.at_error:
        return [step for step in fix.steps if step.ref == fix.at_error]
    error = fix.error.split("\n")
    clues = Clues(fix.error, error)
    named = [step for step in fix.steps if clues.shares_a_name(f"{step.path} {step.text}")]
    if is_located(error):
        files = files_in(error[0])
        in_place = [step for step in named if files & files_in(step.path or "")]
        return fix.steps if len(fix.steps) == 1 and not fix.abridged else in_place[:1]
    changed = [step for step in fix.steps if step.ref == fix.passed.ref]
    return [step for step in fix.steps if step in named or step in changed or not fix.abridged]


def _from_fix(fix: Fix) -> Item:
    steps = _sure_steps(fix)
    lines = [cut(_told(step, fix), _STEPS // len(steps)) for step in steps]
    if fix.passed.ref != steps[-1].ref and fix.passed.status == "success":
        lines.append(f"then passed: {_brief(fix.passed.text, _RERUN)}")
    error = fix.error.split("\n")
    # Of several errors in one output, the agent may have explained another.
    if fix.explanation and (
        not fix.abridged or Clues(fix.error, error).shares_a_name(fix.explanation)
    ):
        lines.append(f"the agent said: {_brief(fix.explanation, _REASON)}")
    label = _brief(re.sub(r"\S*/(?=\S+:\d)", "", error[0]), _ERROR)
    return item("\n".join(lines), fix.failed.ref, fix.passed.time, label, "how it was fixed before")


def _told(step: Step, fix: Fix) -> str:
    if step.kind == "edit":
        changed = re.sub(r"(?m)^([+-])[ \t]+", r"\1 ", step.text)
        return f"edited {step.path}:\n{changed}"
    return f"{'ran instead' if step.ref == fix.passed.ref else 'ran'}: {step.text}"


def _notes(context: Context, found: Sequence[RecallReply]) -> list[StandingNote]:
    notes, _ = accepted_notes(context, notes_in(context, found))
    return [note for note in notes if not (is_strike(note) or is_recorded(note))]


def _statements(context: Context, terms: Terms, own: Sequence[str], where: Where) -> list[Item]:
    """Notes are fetched without a word of the prompt, so a guest's are among them."""
    registry = context.registry()
    found, _ = registry.recall(RecallQuery(notes=True), where)
    weighed = [(bearing(terms, n.text, n.key, True), from_note(n)) for n in _notes(context, found)]

    def weight(decision: Decision) -> int:
        if decision.ref.session in own:
            return 0
        text = f"{decision.question or ''} {decision.text}"
        return bearing(terms, text, decision.rejected, decision.marker == "recorded")

    def decisions_on(words: Iterable[str], recent: bool) -> list[Decision]:
        text = " ".join(sorted(words)[:_MOST_TERMS])
        query = Query(text=text, kinds=("prompt",), limit=_DECISIONS_WEIGHED)
        asked = RecallQuery(decisions=True, recent=recent, query=query)
        replies = [*found, *registry.recall(asked, where)[0]]
        return [*filter(weight, guiding_decisions(context, replies))]

    if len(terms.words) <= _MOST_TERMS and (likely := decisions_on(terms.words, False)):
        # What replaced or undid one of them need not share a word with the prompt.
        words = {term for decision in likely for term in telling_terms(decision.text).words}
        weighed += [(weight(each), from_decision(each)) for each in decisions_on(words, True)]
    best = sorted((pair for pair in weighed if pair[0]), key=lambda pair: -pair[0])
    return [replace(each, text=cut(each.text, _STATEMENT)) for _, each in best]


def _answers(
    context: Context, prompt: str, terms: Terms, own: tuple[str, ...], where: Where
) -> Iterator[Item]:
    """The last replies of turns that were asked the same, and only answered."""
    registry = context.registry()
    query = Query(text=prompt, kinds=("prompt",), limit=_QUESTIONS_WEIGHED, without_sessions=own)
    hits = [hit for hit in registry.search(query, where).hits if not (hit.weak or hit.abandoned)]
    for hit in sorted(hits, key=lambda hit: -timestamp(hit.time)):
        # To ask for a copy's hit would tell its owner what the prompt was about.
        is_free = hit.ref.device == context.device or context.may_leave(hit.ref.device, where)
        if not (is_free and is_same_question(terms, hit.snippet)):
            continue
        for record in registry.fetch(Fetch(ref=hit.ref.at(hit.ref.number))).records:
            last, prompts = record.parts[-1], sum(p.kind == "prompt" for p in record.parts)
            only_answers = prompts == 1 and not any(map(is_applied_edit, record.parts))
            if (
                only_answers
                and last.kind == "reply"
                and terms.words & telling_terms(last.text).words
            ):
                ref = record.ref.at(record.ref.number, len(record.parts))
                question = _brief(hit.snippet, _ERROR)
                yield item(
                    cut(last.text, 2 * _STATEMENT), ref, record.time, question, "answered before"
                )


def _brief(text: str, tokens: int) -> str:
    return cut(" ".join(text.split()), tokens)
