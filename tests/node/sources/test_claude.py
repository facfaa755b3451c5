import copy
import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memspace.node.sources.claude import SOURCE, parser
from memspace.node.sources.events import Bookmark, Rewound, Session, Skipped, Turn
from memspace.node.sources.kit import json_lines
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER
from memspace.node.sources.source import SourceFile
from memspace.origin.record import status_of
from support.claude import Transcript

IMAGE = {"type": "image", "source": {"type": "base64", "data": "QUJD" * 50}}


class Folded:
    """What is left of some events once they are applied as the archive applies them."""

    def __init__(self, *transcripts):
        self.sessions, self.by_key, self.abandoned = {}, {}, set()
        for transcript in transcripts:
            self.read(transcript.save())

    def read(self, path, bookmark=None):
        self.skipped = {}
        for event in SOURCE.read(SourceFile(str(path)), bookmark):
            if isinstance(event, Session):
                known = self.sessions.setdefault(event.id, {})
                known |= {f: v for f in event.__struct_fields__ if (v := getattr(event, f))}
            elif isinstance(event, Turn):
                self._store(copy.deepcopy(event))
            elif isinstance(event, Rewound):
                assert set(event.keys) <= self.by_key.keys()
                change = self.abandoned.update if event.abandoned else self._restore
                change(event.keys)
            elif isinstance(event, Skipped):
                self.skipped[event.reason] = event.count
            elif isinstance(event, Bookmark):
                bookmark = event.value
        return bookmark

    def _restore(self, keys):
        self.abandoned -= set(keys)

    def _store(self, turn):
        fork_of = self.sessions[turn.session_id].get("fork_of")
        held = self.by_key.get(turn.key)
        if held is None or held.copied or not (turn.copied or fork_of == held.session_id):
            self.by_key[turn.key] = turn

    @property
    def turns(self):
        return list(self.by_key.values())

    @property
    def billed(self):
        return sum(call.output for turn in self.turns for call in turn.calls)

    @property
    def undone(self):
        return [turn.parts[0].text for turn in self.turns if turn.key in self.abandoned]

    def texts(self, kind):
        return [part.text for turn in self.turns for part in turn.parts if part.kind == kind]

    def owners(self):
        return {turn.parts[0].text: turn.session_id for turn in self.turns}


def shape(turn):
    return [(part.kind, part.text) for part in turn.parts]


def user(transcript, content, **fields):
    return transcript.add("user", message={"role": "user", "content": content}, **fields)


def sidechain(transcript, type, content, parent):
    """A subagent's line in its parent's file, as version 1.0 writes it."""
    message = {"role": type, "content": content}
    line = {"type": type, "isSidechain": True, "parentUuid": parent, "message": message}
    transcript.lines.append(line | {"uuid": f"side-{len(transcript.lines)}", "cwd": "/w"})
    return transcript.lines[-1]["uuid"]


@pytest.fixture
def t(home):
    return Transcript(home, session_id="main")


def test_a_turn_holds_its_work_in_order(t):
    t.prompt("Fix it.").thinking("Hm.").command("pytest", "1 failed", 2).edit("a.py", "x", "y")
    t.cd("/srv/other").tool("mcp__notes__find", {"path": "/etc/notes"}, "none").reply("Done.")
    [turn] = Folded(t).turns
    assert shape(turn) == [
        ("prompt", "Fix it."),
        ("thinking", "Hm."),
        ("command", "pytest"),
        ("output", "1 failed"),
        ("edit", "@@ -1 +1 @@\n-x\n+y"),
        ("tool_result", "The file /home/dev/code/orders/a.py has been updated successfully."),
        ("tool_call", 'path: "/etc/notes"'),
        ("tool_result", "none"),
        ("reply", "Done."),
    ]
    assert (turn.parts[2].status, turn.parts[2].exit_code) == ("failure", 2)
    assert (turn.parts[4].path, turn.parts[4].status) == ("/home/dev/code/orders/a.py", "success")
    assert turn.parts[6].tool == "mcp__notes__find"
    assert (turn.cwd, turn.branch) == ("/home/dev/code/orders", "main")
    assert turn.places == ["/srv/other", "/etc/notes"]
    assert (turn.ended - turn.time).seconds == 8


@pytest.mark.parametrize(
    ("content", "prompt"),
    [
        ("<div>why is this blank?</div>", "<div>why is this blank?</div>"),
        ("<command-name> is what?", "<command-name> is what?"),
        ('See\n\n<pasted_content id="a1">\nlog\n</pasted_content id="a1">', "See\n\nlog"),
        ([{"type": "text", "text": "Look"}, IMAGE], f"Look\n{IMAGE_MARKER}"),
        ([{"type": "document", "source": {"data": "QUJD"}}], "[document left out]"),
        (["<ide_opened_file>a.py</ide_opened_file>", "Explain"], "Explain"),
        (
            "<command-message>x</command-message>\n<command-name>/x</command-name>"
            "<command-args>now</command-args>",
            "/x now",
        ),
        ("[Request interrupted by user]", None),
        ("<command-name>/clear</command-name><command-args></command-args>", None),
        ("<local-command-stdout>\x1b[2mok</local-command-stdout>", None),
        ("<system-reminder>Be brief.</system-reminder>", None),
        ("<task-notification><result>42</result></task-notification>", None),
        ("<bash-input>ls</bash-input>", None),
    ],
)
def test_only_what_was_typed_is_a_prompt(t, content, prompt):
    user(t.prompt("Hi").reply("Hello"), content)
    assert Folded(t).texts("prompt") == (["Hi", prompt] if prompt else ["Hi"])


def test_a_prompt_typed_during_a_tool_call_is_kept(t):
    t.prompt("Go").command("sleep 5")
    for mode, text in [("prompt", "Also this"), ("task-notification", "Build finished")]:
        t.add(
            "attachment", attachment={"type": "queued_command", "commandMode": mode, "prompt": text}
        )
    folded = Folded(t)
    assert folded.texts("prompt") == ["Go", "Also this"]
    assert folded.texts("summary") == ["Build finished"]


def test_a_persons_shell_command_is_a_command(t):
    user(t, "<bash-input>ls</bash-input>")
    user(t, "<bash-stdout>a.py</bash-stdout><bash-stderr>oops</bash-stderr>")
    [turn] = Folded(t).turns
    assert shape(turn) == [("command", "ls"), ("output", "a.py\noops")]
    assert turn.parts[0].status == "unknown"


def test_other_tools_and_blocks(t):
    edits = [{"old_string": "a", "new_string": "b"}, {"old_string": "c", "new_string": "d"}]
    t.prompt("Go").tool("MultiEdit", {"file_path": "C:\\w\\a.py", "edits": edits}, "")
    t.tool("NotebookEdit", {"notebook_path": "/w/n.ipynb", "new_source": "x = 1"}, "", failed=True)
    t.tool("Read", {"file_path": "D:\\shots\\a.png"}, [IMAGE])
    found = {"type": "web_search_result", "title": "Quokka", "encrypted_content": "opaque"}
    t.respond(
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [found]},
    )
    folded = Folded(t)
    [turn] = folded.turns
    assert [(part.path, part.text, part.status) for part in turn.parts[1:3]] == [
        ("C:\\w\\a.py", "@@ -1 +1 @@\n-a\n+b\n@@ -1 +1 @@\n-c\n+d", "success"),
        ("/w/n.ipynb", "@@ -0,0 +1 @@\n+x = 1", "failure"),
    ]
    assert folded.texts("tool_result") == [IMAGE_MARKER, 'title: "Quokka"']
    assert turn.places == ["D:\\shots\\a.png"]
    assert not folded.skipped


def test_a_refused_request_fails_the_turn(t):
    message = {"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529"}]}
    t.prompt("Go").add("assistant", message=message, isApiErrorMessage=True)
    [turn] = Folded(t).turns
    assert (status_of(turn.parts), turn.calls) == ("failure", [])
    assert turn.parts[-1].text == "API Error: 529"


def test_a_response_is_billed_once_by_its_last_line(t):
    t.prompt("One").respond({"type": "text", "text": "a"}, {"type": "text", "text": "b"})
    last = t.lines.pop()
    last["message"]["usage"] = {"output_tokens": 70, "cache_read_input_tokens": 9}
    t.prompt("Two").lines.append(last)
    first, second = Folded(t).turns
    assert [(call.output, call.cache_read) for call in first.calls] == [(70, 9)]
    assert second.calls == []


def test_a_late_result_reaches_its_call(t):
    call = t.prompt("One").call("Bash", {"command": "make"})
    t.prompt("Two").result(call, "Exit code 3\nboom", failed=True)
    first, second = Folded(t).turns
    assert (first.parts[1].exit_code, first.parts[2].text) == (3, "boom")
    assert shape(second) == [("prompt", "Two")]


def test_unknown_lines_are_kept_and_counted_and_bookkeeping_is_not(t):
    t.lines.append({"type": "hologram", "x": 1})
    t.prompt("Go").add("progress", data={}).respond({"type": "smell"})
    t.lines.append({"type": "api-request-blob", "message": {"role": "user", "content": "Go"}})
    t.lines.append({"type": "declined-call"})
    folded = Folded(t)
    assert folded.texts("unknown") == ['{"type": "hologram", "x": 1}', '{"type": "smell"}']
    assert folded.texts("prompt") == ["Go"]
    assert folded.skipped == {"unknown line type": 1, "unknown content block": 1}


def test_large_output_is_read_from_the_sessions_own_folder(t, home, monkeypatch):
    monkeypatch.setattr(parser, "LARGEST_SIDE_FILE", 12)
    folder = t.path.with_suffix("") / "tool-results"
    folder.mkdir(parents=True)
    (folder / "a.txt").write_text("all of it")
    (folder / "long.txt").write_text("first\nsecond line")
    (home / "elsewhere.txt").write_text("not ours")
    (folder / "link.txt").symlink_to(home / "elsewhere.txt")
    t.prompt("Go")
    for path in ["C:\\moved\\a.txt", "/x/long.txt", home / "elsewhere.txt", "link.txt"]:
        t.command("cat", f"<persisted-output>\nFull output saved to: {path}\n")
        t.lines[-1]["toolUseResult"] = {"stdout": "start"}
    expected = ["all of it", "first\n[the rest is left out]", "start", "start"]
    assert Folded(t).texts("output") == expected


def test_titles_rank_custom_then_generated_then_own_summary(t):
    def title():
        return Folded(t).sessions["main"].get("title")

    t.prompt("Go").reply("Ok").lines.insert(0, {"type": "summary", "summary": "X", "leafUuid": "x"})
    assert title() is None
    t.lines.insert(0, {"type": "summary", "summary": "Ours", "leafUuid": t.lines[-1]["uuid"]})
    assert title() == "Ours"
    t.lines.append({"type": "ai-title", "aiTitle": "Generated"})
    assert title() == "Generated"
    t.title("Mine").lines.append({"type": "ai-title", "aiTitle": "Later"})
    assert title() == "Mine"


def test_rewinds_abandon_turns_and_returning_restores_them(t):
    t.prompt("One").reply("1").prompt("Two").reply("2").prompt("Three").reply("3")
    end_of_three = t.lines[-1]["uuid"]
    t.rewind(2).add("attachment", attachment={"type": "date"}).prompt("Four").reply("4")
    assert Folded(t).undone == ["Two", "Three"]
    user(t, "Five", parentUuid=end_of_three)
    assert Folded(t).undone == ["Four"]


def test_compaction_and_unchained_lines_are_no_rewind(t, home):
    t.prompt("One").reply("1").compact("So far: one.").prompt("Two").reply("2")
    assert (Folded(t).undone, Folded(t).texts("summary")) == ([], ["So far: one."])
    for line in t.lines:
        line["parentUuid"] = None
    assert Folded(t).undone == []


@pytest.mark.parametrize("marks", ["requestSessionId", "forkedFrom", "sessionId"])
def test_copies_stay_with_the_parent_in_any_order(t, marks):
    t.prompt("Unanswered").prompt("One").reply("1").prompt("Two").reply("2")
    forks = [t.fork("left"), t.fork("right")]
    for fork in forks:
        for line in fork.lines:
            if marks != "requestSessionId":
                line.pop("requestSessionId", None)
            if marks == "forkedFrom":
                line["forkedFrom"] = {"sessionId": "main"}
        if marks == "sessionId":
            fork.lines[0]["sessionId"] = "main"
        fork.prompt(fork.session_id).reply("own")
    copies = dict.fromkeys(["Unanswered", "One", "Two"], "main")
    for order in permutations([t, *forks]):
        folded = Folded(*order)
        assert folded.owners() == copies | {"left": "left", "right": "right"}
        assert folded.billed == 20
    if marks != "sessionId":
        assert Folded(forks[0]).owners() == copies | {"left": "left"}


def test_a_fork_that_starts_mid_turn_doubles_nothing(t):
    t.prompt("One").command("make", "built")
    kept = copy.deepcopy(t.lines[1:])
    kept[0]["requestSessionId"] = "main"
    fork = t.cd(f"{t.cwd}/app").compact("Summary").reply("Going on").fork("fork")
    fork.lines[2:2] = kept
    fork.reply("Resumed without a prompt")
    for order in permutations([t, fork]):
        folded = Folded(*order)
        assert (folded.texts("command"), folded.billed) == (["make"], 15)
        assert folded.owners()["Resumed without a prompt"] == "fork"
    assert {s["cwd"] for s in Folded(fork).sessions.values()} == {"/home/dev/code/orders"}


def test_a_fork_cannot_undo_its_parents_turns(t):
    fork = t.prompt("One").reply("1").prompt("Two").reply("2").fork("fork")
    assert Folded(t, fork.rewind().prompt("Other").reply("3")).undone == []


def test_unrelated_sessions_with_the_same_ids_stay_apart(t, home):
    other = Transcript(home, session_id="other").reply("Hi")
    for transcript in (t, other):
        transcript.prompt("run the tests").lines[-1]["uuid"] = "u1"
    assert Folded(t, other).texts("prompt") == ["run the tests"] * 2


def test_a_subagent_is_a_session_of_its_own(t, home):
    agent = t.prompt("Audit").subagent("a1", "List the tables").reply("Just one")
    agent.save().with_suffix(".meta.json").write_text('{"description": "Tables"}')
    agent.path.with_name("journal.jsonl").write_text("{}\n")
    folded = Folded(t, agent)
    assert folded.sessions["main/agent-a1"] == {
        "id": "main/agent-a1",
        "cwd": t.cwd,
        "title": "Tables",
        "parent_id": "main",
    }
    assert shape(folded.turns[1]) == [("summary", "List the tables"), ("reply", "Just one")]
    assert [file.path for file in SOURCE.find(home / ".claude")] == [str(t.path), str(agent.path)]


@pytest.mark.parametrize("first_line", [0, 1])
def test_a_warm_up_is_no_record(t, first_line):
    agent = t.subagent("a1", "Warmup").reply("Ready.")
    agent.path, agent.lines = t.path.with_name("agent-a1.jsonl"), agent.lines[first_line:]
    assert Folded(agent).sessions == {}
    assert Folded(agent.command("ls")).sessions["main/agent-a1"]["parent_id"] == "main"


def test_interleaved_inline_subagents_are_told_apart(t):
    t.prompt("Go")
    first, second = sidechain(t, "user", "Task 1", None), sidechain(t, "user", "Task 2", None)
    sidechain(t, "assistant", "Answer 1", first)
    sidechain(t, "assistant", "Answer 2", second)
    folded = Folded(t.reply("Done"))
    assert {turn.session_id: [part.text for part in turn.parts] for turn in folded.turns} == {
        "main": ["Go", "Done"],
        f"main/agent-{first}": ["Task 1", "Answer 1"],
        f"main/agent-{second}": ["Task 2", "Answer 2"],
    }


def test_an_append_reads_only_the_open_turn_and_the_bookmark_holds_no_text(t, monkeypatch):
    t.title("quokka").lines.insert(0, {"type": "summary", "summary": "quokka", "leafUuid": "x"})
    for _ in range(200):
        t.prompt("quokka").command("quokka", "quokka").call("Bash", {"command": "interrupted"})
    folded = Folded()
    bookmark = folded.read(t.save())
    assert b"quokka" not in bookmark and len(bookmark) < 1000
    decoded, decode = [], json_lines.decode_json
    monkeypatch.setattr(
        json_lines, "decode_json", lambda text: decoded.append(text) or decode(text)
    )
    bookmark = folded.read(t.command("ls").save(), bookmark)
    folded.read(t.prompt("New").reply("Ok").save(), bookmark)
    assert (len(folded.turns), len(decoded)) == (201, 6 + 8)


def act(t, step, calls):
    ids = [line["uuid"] for line in t.lines if "uuid" in line and not line["isSidechain"]]
    action, pick = step
    text, earlier = f"{action} {len(t.lines)}", ids[pick % len(ids)]
    if action in ("prompt", "reply", "command", "title", "compact"):
        getattr(t, action)(text)
    elif action == "call":
        calls.append(t.call("Bash", {"command": text}))
    elif action == "result" and calls:
        t.result(calls.pop(pick % len(calls)), text)
    elif action == "branch":
        user(t, text, parentUuid=earlier if pick else None)
    elif action == "summary":
        t.lines.insert(
            pick % 2 * len(t.lines), {"type": action, "summary": text, "leafUuid": earlier}
        )
    elif action == "hook":
        t.add("attachment", attachment={"type": "hook_x", "content": text}, parentUuid=earlier)
    elif action == "sidechain":
        sidechain(t, "assistant", text, sidechain(t, "user", text, None))
    elif action == "builtin":
        user(t, "<command-name>/model</command-name>")
    elif action == "unknown":
        t.add("hologram")


ACTIONS = (
    "prompt prompt reply command title compact call result branch branch summary hook sidechain"
    " builtin unknown"
)
STEPS = st.lists(
    st.tuples(st.sampled_from(ACTIONS.split()), st.integers(0, 40)), min_size=8, max_size=30
)


def history(home, steps):
    t, calls = Transcript(home).prompt("Start"), []
    for step in steps:
        act(t, step, calls)
    return t


@given(STEPS, st.integers(150, 1500))
def test_a_file_read_in_pieces_folds_to_the_same(home, steps, piece):
    t = history(home, steps)
    whole, data = Folded(t), t.path.read_bytes()
    pieces, bookmark = Folded(), None
    for end in range(piece, len(data) + piece, piece):
        t.path.write_bytes(data[:end])
        bookmark = pieces.read(t.path, bookmark)
    assert vars(pieces) == vars(whole)


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@given(STEPS, st.randoms(use_true_random=True))
def test_no_mutation_of_a_line_costs_another_turn(home, steps, random):
    t = history(home, steps)
    lines = json.loads(json.dumps(t.lines))
    for holder, key in random.sample(list(slots(lines)), 25):
        holder[key] = random.choice([None, 7, -1.5, True, "", "x", [], [None], {}, {"type": []}])
    t.lines[:] = lines
    folded = Folded(t.prompt("Last").reply("Still here"))
    endings = [shape(turn)[-2:] for turn in folded.turns]
    assert [("prompt", "Last"), ("reply", "Still here")] in endings
    assert "line of an unexpected shape" not in folded.skipped
