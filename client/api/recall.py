"""The recall packet: what every device says of a project, as quoted strings within a budget."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.client.api.decisions import standing_decisions, struck_turns
from memspace.client.api.notes import EVERY_PROJECT, notes_in
from memspace.client.text.transcript import outcome_of
from memspace.node.access.sharing import accepts_instructions
from memspace.node.recall.lasting import still_guides
from memspace.node.recall.replacing import undoes
from memspace.node.recall.strikes import is_recorded, is_strike
from memspace.origin.answer import DeviceState, Expansions, Hit, describe_expansions
from memspace.origin.errors import BadInput
from memspace.origin.frame import opening
from memspace.origin.notes import GLOBAL, SOURCE, Note, StandingNote, settle
from memspace.origin.origin import Where
from memspace.origin.plain_text import one_line, plain
from memspace.origin.query import build_query
from memspace.origin.ranking import timestamp
from memspace.origin.reach import RecallReply
from memspace.origin.recall import Decision, RecallQuery
from memspace.origin.ref import Ref
from memspace.origin.small_talk import says_little
from memspace.origin.times import describe_age

SMALLEST_BUDGET = 200
_SECTIONS = {
    "instructions": ("Instructions that were saved", 0.35),
    "facts": ("Facts", 0.25),
    "tasks": ("Tasks", 0.15),
    "decisions": ("Decisions", 0.25),
    "last_session": ("The last session", 0.2),
    "hits": ("Matches", 0.35),
    "prompts": ("Recent prompts", 0.12),
}
"""Each one's heading and largest share. Those add up to over 1, since most packets lack some."""
_LONGEST_ITEM = 0.08
_SHORTEST_CUT = 30
_SECTION_OF = {"instruction": "instructions", "fact": "facts", "summary": "facts", "task": "tasks"}
_NOTHING_FITS = "Nothing fits this budget."
_MOST_HITS = 8
_MOST_PROMPTS = 5
_DISPUTE_WIDTH = 80
_QUESTION_WIDTH = 120


class Item(Struct, kw_only=True):
    label: str = ""
    """A note's key, or what kind of thing the text is."""
    text: str
    ref: Ref
    time: datetime | None
    age: str
    remark: str = ""
    """Who wrote it, or who disagrees."""

    def line(self) -> str:
        label = f"{quoted(self.label)}: " if self.label else ""
        source = ", ".join(filter(None, [str(self.ref), self.age, self.remark]))
        return f"- {label}{quoted(self.text)} ({source})"


class Packet(Struct, kw_only=True):
    project: str | None
    """None when it is not bounded to one."""
    instructions: list[Item] = []
    facts: list[Item] = []
    tasks: list[Item] = []
    decisions: list[Item] = []
    last_session: list[Item] = []
    hits: list[Item] = []
    prompts: list[Item] = []
    left_out: dict[str, int] = {}
    """How many items of each section did not fit."""
    unaccepted: dict[str, int] = {}
    """How many global instructions of each other device await the owner's consent."""
    devices: list[DeviceState]
    expanded: Expansions = {}

    def items(self) -> list[Item]:
        return [each for section in _SECTIONS for each in getattr(self, section)]

    def only(self, is_wanted: Callable[[Item], bool]) -> "Packet":
        kept = {section: [*filter(is_wanted, getattr(self, section))] for section in _SECTIONS}
        return replace(self, **kept)

    def text(self) -> str:
        about = f"the project {quoted(self.project)}" if self.project else "all projects"
        lines = [opening(about)]
        for section in _SECTIONS:
            if items := getattr(self, section):
                heading = _heading(section, self.left_out.get(section, 0))
                lines += ["", heading, *(item.line() for item in items)]
        if waiting := ", ".join(f"{n} from {device}" for device, n in self.unaccepted.items()):
            how = f"the user runs `memspace recall --accept {next(iter(self.unaccepted))}`"
            lines += ["", f"## Global instructions are left out ({waiting}) until {how}"]
        if len(lines) == 1:
            lines.append(_NOTHING_FITS if self.left_out else "Nothing is recorded for it yet.")
        closing = filter(None, [describe_expansions(self.expanded), describe_devices(self.devices)])
        return "\n".join([*lines, "", *closing])


def _heading(section: str, left_out: int) -> str:
    more = f" ({left_out} more did not fit)" if left_out else ""
    return f"## {_SECTIONS[section][0]}{more}"


def describe_devices(devices: list[DeviceState]) -> str:
    """Those that simply answered are only named, so that many devices take little room."""
    plain = [device.name for device in devices if device.state == "live" and not device.note]
    others = [device.describe() for device in devices if device.name not in plain]
    live = [f"{', '.join(plain)}: live"] if plain else []
    return f"Devices: {'; '.join(others + live)}"


def quoted(text: str) -> str:
    """On one line, so that no text can pass for a heading or for the end of the packet."""
    return json.dumps(text, ensure_ascii=False).replace("\u2028", " ").replace("\u2029", " ")


def count_tokens(text: str) -> int:
    """An estimate that needs no model: four ASCII characters, or one of any other."""
    narrow = len(text.encode("ascii", "ignore"))
    return -(-narrow // 4) + len(text) - narrow


def recall(
    context: Context,
    text: str,
    all_projects: bool,
    budget: int,
    semantic: bool,
    without_sessions: tuple[str, ...],
) -> Packet:
    if budget < SMALLEST_BUDGET:
        raise BadInput(
            f"A budget of {budget} holds nothing. Give {SMALLEST_BUDGET} tokens or more."
        )
    projects = () if all_projects else context.projects
    where = Where(projects=(*projects, GLOBAL)) if projects else EVERY_PROJECT
    query = context.expanding(build_query(text, limit=_MOST_HITS))
    query = replace(query, semantic=semantic, without_sessions=without_sessions)
    asked = RecallQuery(notes=True, recent=True, without_sessions=without_sessions)
    if text:
        asked = replace(asked, decisions=True, query=query)
    found, answer = context.registry().recall_and_search(asked, query if text else None, where)
    packet = Packet(project=next(iter(projects), None), devices=answer.devices)
    packet.expanded = answer.expanded

    offered: dict[str, list[Item]] = {section: [] for section in _SECTIONS}
    notes, packet.unaccepted = accepted_notes(context, notes_in(context, found))
    for note in notes:
        if not (is_strike(note) or is_recorded(note)):
            offered[_SECTION_OF[note.kind]].append(from_note(note))
    offered["decisions"] = list(map(from_decision, guiding_decisions(context, found)))
    offered["last_session"] = list(_last_session(found))
    hits = [*filter(_is_news, answer.hits)]
    offered["hits"] = [
        item(
            hit.snippet,
            hit.ref,
            hit.time,
            hit.kind or "",
            "weak match" * hit.weak or outcome_of(hit),
        )
        for hit in [hit for hit in hits if not hit.weak] or hits
    ]
    telling = (p for each in found for p in each.prompts if not says_little(p.text))
    struck = struck_turns(context, found)
    unstruck = (p for p in telling if (p.ref.session, p.ref.number) not in struck)
    prompts = sorted(unstruck, key=lambda prompt: -timestamp(prompt.time))
    distinct = {prompt.text: prompt for prompt in reversed(prompts)}
    latest = [prompt for prompt in prompts if distinct[prompt.text] is prompt][:_MOST_PROMPTS]
    offered["prompts"] = [item(prompt.text, prompt.ref, prompt.time) for prompt in latest]
    others = " ".join(word for also in answer.expanded.values() for word in also)
    for section in ("instructions", "facts", "tasks", "decisions"):
        offered[section].sort(
            key=lambda each: [
                -_shared_words(q, f"{each.label} {each.text}") for q in (text, others)
            ]
        )

    _fill(packet, offered, budget)
    context.audit_reading("Recall", packet.items())
    return packet


def _fill(packet: Packet, offered: Mapping[str, Sequence[Item]], budget: int) -> None:
    """The sections take turns, each with its best remaining item."""
    packet.left_out = {section: len(offered[section]) for section in _SECTIONS if offered[section]}
    headings = (_heading(section, count) for section, count in packet.left_out.items())
    room = budget - count_tokens("\n\n".join([packet.text(), *headings]))
    rooms = {section: share * budget for section, (_, share) in _SECTIONS.items()}
    longest = max(_SHORTEST_CUT, round(_LONGEST_ITEM * budget))
    for turn in zip_longest(*(offered[section] for section in _SECTIONS)):
        for section, whole in zip(_SECTIONS, turn, strict=True):
            item = whole and replace(whole, text=cut(whole.text, longest))
            cost = count_tokens(f"{item.line()}\n") if item else 0
            if item and cost <= min(room, rooms[section]):
                getattr(packet, section).append(item)
                packet.left_out[section] -= 1
                room, rooms[section] = room - cost, rooms[section] - cost
    packet.left_out = {section: count for section, count in packet.left_out.items() if count}


def cut(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    text = text[: 4 * tokens]
    while (excess := count_tokens(text) - tokens) > 0:
        text = text[:-excess]
    return f"{text.rstrip()}…"


def item(text: str, ref: Ref, time: datetime | None, label: str = "", remark: str = "") -> Item:
    age = describe_age(time) if time else "age unknown"
    return Item(label=label, text=plain(text), ref=ref, time=time, age=age, remark=remark)


def from_note(note: StandingNote) -> Item:
    remarks = [f"by {'an agent' if note.author == 'agent' else 'the user'}"]
    for other in note.disputes[:2]:
        said = f"says {quoted(one_line(other.text, _DISPUTE_WIDTH))}"
        who = "an agent" if other.author == "agent" else "the user"
        remarks.append(
            f"{who} on {other.ref.device} later {'forgot it' if other.forgotten else said}"
        )
    return item(note.text, note.ref, note.updated, note.key, "; ".join(remarks))


def accepted_notes(
    context: Context, notes: list[Note]
) -> tuple[list[StandingNote], dict[str, int]]:
    """Those that stand, and for each device how many of its global instructions are left out."""
    here, choices = context.device, context.history.choices
    waiting = {
        note.ref
        for note in notes
        if (note.project, note.kind) == (GLOBAL, "instruction") and not note.forgotten
        if note.ref.device != here
        and not accepts_instructions(choices, context.devices.fingerprint_of(note.ref.device))
    }
    current = (each.ref for note in settle(notes, here) for each in (note, *note.disputes))
    left_out = Counter(ref.device for ref in current if ref in waiting)
    standing = settle((note for note in notes if note.ref not in waiting), here)
    return [note for note in standing if not note.forgotten], dict(left_out)


def guiding_decisions(context: Context, found: Sequence[RecallReply]) -> Iterator[Decision]:
    prompts = [prompt for each in found for prompt in each.prompts]
    for decision in filter(still_guides, standing_decisions(context, found)):
        later = (p for p in prompts if timestamp(p.time) > timestamp(decision.time))
        if not any(p.ref.origin == decision.ref.origin and undoes(p.text, decision) for p in later):
            yield decision


def from_decision(decision: Decision) -> Item:
    remark = ", ".join(filter(None, ["a ban" * decision.ban, "by an agent" * decision.by_agent]))
    question = one_line(decision.question or "", _QUESTION_WIDTH)
    return item(decision.text, decision.ref, decision.time, question, remark)


def _is_news(hit: Hit) -> bool:
    """Notes have their own sections, and what was rewound is no guide."""
    return hit.source != SOURCE and not hit.abandoned


def _last_session(found: Sequence[RecallReply]) -> Iterator[Item]:
    recaps = [each.recap for each in found if each.recap]
    if recap := max(recaps, key=lambda each: timestamp(each.time), default=None):
        first, _, last = recap.asked.partition("\n")
        for label, text in (
            ("asked", first),
            ("left open", "; ".join(recap.left_open)),
            ("asked last", last),
            ("edited", ", ".join(recap.edited)),
            ("failed, then passed", "; ".join(recap.failed)),
        ):
            if text:
                yield item(text, recap.ref, recap.time, label)


def _shared_words(query: str, text: str) -> int:
    """By their first letters, which stands in for stemming."""
    words = ({word[:5] for word in re.findall(r"\w{3,}", each.lower())} for each in (query, text))
    return len(set.intersection(*words))
