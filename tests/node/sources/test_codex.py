import json
from copy import deepcopy
from datetime import timedelta

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from memspace.node.sources.codex import SOURCE
from memspace.node.sources.codex.rollout import RolloutParser
from memspace.node.sources.common.tool_calls import split_patch
from memspace.node.sources.events import Bookmark, Rewound, Session, Skipped, Turn
from memspace.node.sources.kit.turn_builder import IMAGE_MARKER
from memspace.node.sources.source import SourceFile
from memspace.origin.record import status_of
from support.archiving import archived
from support.codex import START, Rollout, id_at

THREAD = id_at(START)
RUNNING = "Wall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\nstarting\n"


class Folded:
    """What an archive would hold after these events."""

    def __init__(self):
        self.by_key, self.sessions, self.abandoned = {}, {}, set()
        self.skipped, self.bookmark = {}, None

    def read(self, file, bookmark=None):
        for event in SOURCE.read(file, bookmark):
            match event:
                case Turn():
                    assert event.session_id in self.sessions
                    if not event.copied or self.by_key.get(event.key, event).copied:
                        self.by_key[event.key] = event
                case Session():
                    facts = {name: getattr(event, name) for name in event.__struct_fields__}
                    known = self.sessions.setdefault(event.id, {})
                    known.update({name: fact for name, fact in facts.items() if fact})
                case Rewound():
                    self.abandoned.update(event.keys)
                case Skipped():
                    self.skipped[event.reason] = event.count
                case Bookmark():
                    self.bookmark = event.value
        return self

    @property
    def turns(self):
        return list(self.by_key.values())

    def parts(self, *kinds):
        return [part for turn in self.turns for part in turn.parts if part.kind in kinds]

    def texts(self, kind):
        return [part.text for part in self.parts(kind)]

    def undone(self):
        return [turn.parts[0].text for turn in self.turns if turn.key in self.abandoned]


def fold(*rollouts, order=list):
    folded = Folded()
    for rollout in rollouts:
        rollout.save()
    for file in order(list(SOURCE.find(rollouts[0].home / ".codex"))):
        folded.read(file)
    return folded


def said(turn):
    return [(part.kind, part.text) for part in turn.parts if part.kind != "context"]


def script(rollout, source, *printed, during=lambda: None, ending="completed"):
    call_id = f"call_{rollout.ordinal}"
    rollout.response("custom_tool_call", name="exec", call_id=call_id, input=source)
    during()
    blocks = [f"Script {ending}\nWall time 0.1 seconds\nOutput:\n", *printed]
    output = [{"type": "input_text", "text": text} for text in blocks]
    return rollout.response("custom_tool_call_output", call_id=call_id, output=output)


@pytest.fixture
def rollout(home):
    return Rollout(home, THREAD, "/w/api", git={"branch": "main", "repository_url": "h:api.git"})


def test_a_turn_holds_each_thing_once(rollout):
    rollout.prompt("fix it").command("pytest", "1 failed", 1).edit("a.py", "x", "y").reply("done")
    folded = fold(rollout)
    (turn,) = folded.turns
    assert said(turn) == [
        ("prompt", "fix it"),
        ("command", "pytest"),
        ("output", "1 failed"),
        ("edit", "@@\n-x\n+y"),
        ("tool_result", "Success. Updated:\nM a.py\n"),
        ("reply", "done"),
    ]
    assert [(p.status, p.exit_code) for p in folded.parts("command")] == [("failure", 1)]
    assert [(c.model, c.input, c.cache_read, c.output) for c in turn.calls] == [
        ("gpt-5-codex", 40, 60, 10)
    ]
    assert (turn.cwd, turn.branch) == ("/w/api", "main")
    assert turn.time < turn.ended
    assert folded.sessions == {THREAD: {"id": THREAD, "cwd": "/w/api", "remote": "h:api.git"}}


@pytest.mark.parametrize("left_out", ["event_msg", "response_item"])
def test_either_copy_alone_is_enough(rollout, left_out):
    rollout.prompt("again").command("ls", "a", 2).reply("ok").prompt("again").prompt("again")
    whole = [said(turn) for turn in fold(rollout).turns]
    rollout.lines = [line for line in rollout.lines if line["type"] != left_out]
    assert [said(turn) for turn in fold(rollout).turns] == whole
    assert len(whole) == 3


def test_the_earliest_format_has_no_envelope(rollout):
    patch = "*** Begin Patch\n*** Add File: b.py\n+x\n*** End Patch"
    missing = json.dumps({"output": "no such file", "metadata": {"exit_code": 1}})
    rollout.message("user", "<environment_context><cwd>C:\\w</cwd></environment_context>")
    rollout.message("user", "<my_tag>hello</my_tag>")
    rollout.call("shell", {"command": ["cat", "a b"], "workdir": "..\\v"}, missing)
    rollout.call("shell", {"command": ["apply_patch", patch]}, "Success.")
    head = [{"id": THREAD, "timestamp": START.isoformat()}, {"record_type": "state"}]
    rollout.lines = head + [line["payload"] for line in rollout.lines[1:]]
    folded = fold(rollout)
    (turn,) = folded.turns
    assert folded.texts("prompt") == ["<my_tag>hello</my_tag>"]
    assert [(p.text, p.exit_code) for p in folded.parts("command")] == [("cat 'a b'", 1)]
    assert [(p.path, p.status) for p in folded.parts("edit")] == [("b.py", "success")]
    assert (turn.time, turn.places, folded.sessions[THREAD]["cwd"]) == (START, ["C:/v"], "C:\\w")


def test_only_what_was_typed_is_a_prompt(rollout):
    rollout.task().message("user", "# AGENTS.md instructions for /w", "<new_hint>x</new_hint>")
    rollout.steer("<my_tag>typed</my_tag>").reply("ok").message("user", "A nudge from Codex.")
    rollout.steer("and this").reply("ok").task()
    image = {"type": "input_image", "image_url": "data:image/png;base64,QUJD"}
    blocks = [{"text": "<image name=[Image #1]>"}, image, {"text": "</image>"}, {"text": "look"}]
    rollout.response("message", role="user", content=blocks)
    rollout.event("user_message", message="look", local_images=["a.png"])
    rollout.prompt("# Context from my IDE setup:\nopen: a.py\n## My request for Codex:\nrename")
    folded = fold(rollout)
    prompts = ["<my_tag>typed</my_tag>", "and this", f"look\n{IMAGE_MARKER}", "rename"]
    assert folded.texts("prompt") == prompts
    assert "and this" not in folded.texts("context")
    assert "QUJD" not in repr(folded.turns)


def test_other_kinds_of_call(rollout):
    action = {"command": ["powershell.exe", "-Command", "dir"]}
    rollout.prompt("go").response("local_shell_call", call_id="a", action=action)
    rollout.response("function_call_output", call_id="a", output="Exit code: 3\nOutput:\nno")
    rollout.event("web_search_end", query="tls").response(
        "web_search_call", action={"query": "tls"}
    )
    rollout.call("find", {"q": "x"}, "found", namespace="mcp__notes", call_id="reused")
    rollout.call("notes__find", {"q": "y"}, "err: gone", call_id="reused")
    patch = "*** Begin Patch\n*** Delete File: old.py\n*** End Patch"
    heredoc = f"cd lib && apply_patch <<'EOF'\n{patch}\nEOF\n"
    rollout.call("shell_command", {"command": heredoc}, "apply_patch verification failed: no")
    rollout.ran("b", "ls", cwd="file:///w/billing%20api")
    folded = fold(rollout)
    calls = folded.parts("command", "tool_call", "edit")
    assert [(p.tool or p.path or p.text, p.status) for p in calls] == [
        ("dir", "failure"),
        ("web_search", "success"),
        ("mcp__notes__find", "success"),
        ("mcp__notes__find", "failure"),
        ("/w/api/lib/old.py", "failure"),
        ("ls", "success"),
    ]
    assert folded.turns[0].places == ["/w/billing api"]


def test_a_persons_command_is_stored_once_with_or_without_its_event(rollout):
    told = (
        "<user_shell_command>\n<command>\nmake\n</command>\n<result>\nExit code: 2\n"
        "Duration: 0.5 seconds\nOutput:\nboom\n</result>\n</user_shell_command>"
    )
    rollout.task().ran("a", "make", "boom", 2, source="user_shell").message("user", told)
    rollout.event("task_complete").message("user", told)
    assert [said(t) for t in fold(rollout).turns] == [[("command", "make"), ("output", "boom")]] * 2


def test_a_slow_command_gathers_its_output_from_polls(rollout):
    rollout.prompt("build").call("exec_command", {"cmd": "make"}, RUNNING).prompt("well?")
    rollout.call("write_stdin", {"session_id": 7}, "Process exited with code 2\nOutput:\nbroke")
    first, second = fold(rollout).turns
    assert said(first)[1:] == [("command", "make"), ("output", "starting\nbroke")]
    assert (first.parts[1].exit_code, said(second)) == (2, [("prompt", "well?")])


@pytest.mark.parametrize(("turns_between", "home_of_the_end"), [(2, 0), (30, -1)])
def test_a_late_end_never_fails_another_turn(rollout, turns_between, home_of_the_end):
    script(rollout.prompt("serve"), 'await tools.exec_command({cmd: "serve"})')
    task_id = rollout.task_id
    for number in range(turns_between):
        rollout.prompt(f"more {number}").reply("ok")
    turns = fold(rollout.ran("exec-1", "serve", "killed", -1, task_id=task_id)).turns
    failures = [turn for turn in turns if status_of(turn.parts) == "failure"]
    assert failures == [turns[home_of_the_end]]
    assert said(failures[0])[-2:] == [("command", "serve"), ("output", "killed")]


def test_a_script_is_kept_only_when_it_adds_something(rollout):
    def run():
        rollout.ran(f"exec-{rollout.ordinal}", "ls", "a.py\n")

    source = 'text(await tools.exec_command({cmd: "ls"}))'
    script(rollout.prompt("copy"), source, "a.py\n", during=run)
    script(rollout.prompt("sum"), source, "a.py\n", "one file in all", during=run)
    script(rollout.prompt("fail"), "tools.apply_patch(p)", "no such line", ending="failed")
    copy, computed, failed = fold(rollout).turns
    assert said(copy)[1:] == [("command", "ls"), ("output", "a.py\n")]
    assert said(computed)[1:3] == [("tool_call", source), ("tool_result", "one file in all")]
    assert status_of(failed.parts) == "failure"


def kept_without_vault(rollout, memory):
    rollout.reply("done").save()
    memory.home.config.write_text("[exclude]\ncommands = ['^vault read']")
    return [part.text for record in archived(memory) for part in record.parts]


@pytest.mark.parametrize(
    ("source", "logged"),
    [
        ('text(await tools.exec_command({cmd: "vault read x"}))', None),
        ("// it's short\ntools.exec_command({cmd: 'cd a\\nvault read \"x\"'})", None),
        ("text(await tools.exec_command({cmd: [tool, verb].join(` `)}))", "vault read x"),
        ('text(await tools.write_stdin({chars: "vault read x\\n"}))', "bash"),
    ],
)
def test_a_script_that_runs_an_excluded_command_is_left_out(source, logged, rollout, memory):
    script(rollout.prompt("go"), "text(1 + 1)", "two")
    script(rollout, source, "QUOKKA", during=lambda: logged and rollout.ran("e", logged, "quokka"))
    rollout.call("wait", {"cell_id": "1"}, "more of the quokka")
    kept = kept_without_vault(rollout, memory)
    assert kept[:3] == ["go", "text(1 + 1)", "two"] and kept[-1] == "done"
    assert set(kept[3:-1]) - {"bash"} == {"[excluded]"}


@pytest.mark.parametrize(
    ("command", "process", "inputs"),
    [
        ("bash", 7, ["ls\rvault ", "read x\n"]),
        ("vault read -i", 7, ["quokka\n"]),
        ("bash", 8, ["vault read x\n"]),
    ],
)
def test_input_to_a_process_is_excluded_like_a_command(command, process, inputs, rollout, memory):
    rollout.prompt("go").call("exec_command", {"cmd": command}, RUNNING).prompt("on")
    for chars in inputs:
        rollout.call("write_stdin", {"session_id": process, "chars": chars}, RUNNING + "quokka")
    kept = kept_without_vault(rollout.command("ls", "a.py"), memory)
    assert "[excluded]" in kept and kept[-3:] == ["ls", "a.py", "done"]
    assert "vault" not in str(kept) and "quokka" not in str(kept)


def start(command):
    return lambda r: r.call("exec_command", {"cmd": command}, RUNNING, call_id="slow")


def read_on(rollout):
    rollout.call("write_stdin", {"session_id": 7}, RUNNING + "quokka")


def type_in(rollout):
    start("bash")(rollout)
    rollout.call("write_stdin", {"session_id": 7, "chars": "vault read x\n"}, RUNNING)


VAULT = 'await tools.exec_command({cmd: "vault read x"})'


@pytest.mark.parametrize("syncs_between", [False, True])
@pytest.mark.parametrize(
    ("begin", "go_on"),
    [
        (start("vault read x"), read_on),
        (start("vault read x"), lambda r: script(r, "tools.write_stdin({session_id:7})", "quokka")),
        (type_in, lambda r: r.ran("slow", "bash", "quokka")),
        (lambda r: script(r, f"text({VAULT})", '{"session_id":7}'), read_on),
        (
            lambda r: script(r, VAULT, "Script running with cell ID 3"),
            lambda r: r.call("wait", {"cell_id": "3"}, "quokka"),
        ),
        (lambda r: script(r, f"store('k', {VAULT})"), lambda r: script(r, "load('k')", "quokka")),
    ],
)
def test_excluded_output_stays_out_however_late(begin, go_on, syncs_between, rollout, memory):
    begin(rollout.prompt("go"))
    for number in range(20):
        rollout.prompt(f"more {number}").reply("ok")
    if syncs_between:
        kept_without_vault(rollout, memory)
    go_on(rollout.prompt("and?"))
    kept = kept_without_vault(rollout, memory)
    assert "and?" in kept and "vault" not in str(kept) and "quokka" not in str(kept)


def test_a_late_poll_adds_to_the_turn_that_started_the_process(rollout):
    start("serve")(rollout.prompt("go"))
    for number in range(20):
        rollout.prompt(f"more {number}").reply("ok")
    poll(rollout)
    assert said(fold(rollout).turns[0])[-1] == ("output", "starting\nend")


def test_what_a_script_prints_of_memspace_is_flagged(rollout):
    def search():
        result = {"content": [{"type": "text", "text": "quokka"}]}
        rollout.item("McpToolCall", id="e", server="memspace", tool="memory_search", result=result)

    script(rollout.prompt("recall"), "store('k', await tools[name]())", "QUOKKA", during=search)
    script(rollout.prompt("later"), "text(load('k'))", "Quokka")
    script(rollout, "text(1 + 1)", "2")
    assert [(p.text, p.tool, p.recalled) for p in fold(rollout).parts("tool_result")] == [
        ("QUOKKA", "exec", True),
        ("quokka", "mcp__memspace__memory_search", False),
        ("Quokka", "exec", True),
        ("2", "exec", False),
    ]


def test_running_totals_are_billed_when_they_change(rollout):
    rollout.prompt("go").event("token_count", info=None)
    for total, last in [(500, 500), (500, 500), (500, 500), (800, 300), (40, 40), (50, None)]:
        info = {"total_token_usage": {"output_tokens": total}}
        info["last_token_usage"] = last and {"output_tokens": last}
        rollout.event("token_count", info=info)
    assert [call.output for call in fold(rollout).turns[0].calls] == [500, 300, 40, 10]


def test_compaction_adds_a_summary_and_repeats_nothing(rollout):
    folded = fold(rollout.prompt("one").reply("ok").compact("so far").prompt("two"))
    assert [said(turn) for turn in folded.turns][1:] == [
        [("summary", "so far")],
        [("prompt", "two")],
    ]


def test_a_failed_request_fails_the_turn(rollout):
    rollout.prompt("go").event("task_complete", error={"message": "rate limited"})
    assert status_of(fold(rollout).turns[0].parts) == "failure"


def test_unknown_lines_are_kept_and_counted(rollout):
    folded = fold(
        rollout.prompt("go").add("world_state").add("novel", a=1).event("odd").item("Odd")
    )
    assert (len(folded.parts("unknown")), folded.skipped) == (3, {"unknown line type": 3})


@pytest.mark.parametrize("order", [list, reversed])
def test_copied_turns_stay_with_the_thread_that_made_them(rollout, order):
    rollout.prompt("one").reply("ok")
    child = rollout.fork(id_at(rollout.time)).prompt("two").reply("ok")
    grandchild = child.fork(id_at(child.time)).rewind().prompt("three").reply("ok")
    owners = {"one": THREAD, "two": child.session_id, "three": grandchild.session_id}
    for present in ([grandchild], [rollout, child]):
        folded = fold(*present, order=order)
        assert {turn.parts[0].text: turn.session_id for turn in folded.turns} == owners
        assert (sum(len(turn.calls) for turn in folded.turns), folded.undone()) == (3, [])
    assert folded.sessions[child.session_id]["fork_of"] == THREAD


def test_a_fork_without_task_ids_repeats_nothing(rollout):
    rollout.message("user", "one").message("assistant", "ok")
    child = rollout.fork("child").message("user", "two").message("assistant", "ok")
    assert fold(rollout, child).texts("prompt") == ["one", "two"]


def test_a_subagent_is_a_session_of_its_own(rollout):
    child = rollout.prompt("delegate").subagent("child", "audit the flags").reply("all safe")
    sealed = [{"type": "encrypted_content", "encrypted_content": "QUJD" * 30}]
    child.response("agent_message", content=sealed).prompt("a second task")
    rollout.response("agent_message", content=[{"text": "all safe"}])
    folded = fold(rollout, child)
    assert folded.sessions["child"]["parent_id"] == THREAD
    assert folded.texts("prompt") == ["delegate"]
    assert folded.texts("tool_call") == ["audit the flags", "a second task"]
    assert folded.texts("tool_result") == ["all safe", "[encrypted]"]


def test_a_rollback_counts_prompts(rollout):
    rollout.prompt("one").prompt("two").compact("so far").rewind().prompt("three").prompt("four")
    assert fold(rollout.rewind(2).prompt("five")).undone() == ["two", "so far", "three", "four"]


@pytest.mark.parametrize("order", [list, reversed])
def test_a_rewind_into_a_new_file_undoes_the_end_of_the_old(rollout, order):
    second = rollout.prompt("one").prompt("two").rewind_into_new_file().prompt("three")
    third = second.prompt("four").rewind_into_new_file().prompt("five")
    folded = fold(rollout, second, third, order=order)
    assert (sorted(folded.undone()), len(folded.turns)) == (["four", "two"], 5)
    assert list(folded.sessions) == [THREAD]


def test_keys_survive_archiving_and_differ_after_an_overwrite(home):
    def write(start):
        return Rollout(home, "s", "/w", start=start).message("user", "hi")

    rollout = write(START)
    before = fold(rollout).by_key
    archived = home / ".codex/archived_sessions" / f"{rollout.path.name}.zst"
    archived.parent.mkdir()
    archived.write_bytes(zstandard.compress(rollout.path.read_bytes()))
    rollout.path.unlink()
    (file,) = SOURCE.find(home / ".codex")
    assert Folded().read(file).by_key == before
    assert len(fold(write(START + timedelta(hours=1))).turns) == 2


def test_the_last_name_in_the_index_is_the_title(rollout, home):
    names = [json.dumps({"id": THREAD, "thread_name": name}) for name in ("old", "new")]
    rollout.prompt("go").save()
    (home / ".codex/session_index.jsonl").write_text("\n".join(names))
    assert fold(rollout).sessions[THREAD]["title"] == "new"


def test_an_append_reads_only_the_tail_and_a_deep_rollback_reads_all(rollout):
    for number in range(100):
        rollout.prompt(f"private {number}").call("exec_command", {"cmd": "serve"}, RUNNING)
    bookmark, file = fold(rollout).bookmark, SourceFile(str(rollout.path))
    assert len(bookmark) < 3000
    assert b"private" not in bookmark
    rollout.prompt("new").save()
    assert len(Folded().read(file, bookmark).turns) < 20
    rollout.rewind(90).save()
    assert len(Folded().read(file, bookmark).abandoned) == 90


def poll(rollout):
    rollout.call("write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:\nend")


STEPS = [
    lambda r: r.prompt("go"),
    lambda r: r.steer("also"),
    lambda r: r.event("task_complete").message("user", "plain").event("user_message", message="p"),
    lambda r: r.reply("ok"),
    lambda r: r.event("token_count", info={"total_token_usage": {"output_tokens": r.ordinal}}),
    lambda r: r.command("ls", "a", 1),
    lambda r: r.edit("a.py", "x", "y"),
    lambda r: r.call("exec_command", {"cmd": "serve", "workdir": "/v"}, RUNNING, call_id="slow"),
    lambda r: r.ran("slow", "serve", "bye", 3, task_id=id_at(START, "long ago")),
    poll,
    lambda r: script(r, "tools.exec_command(memory_search)", "printed"),
    lambda r: r.ran(f"exec-{r.ordinal}", "pwd", cwd="file:///w", duration={"secs": 1}),
    lambda r: r.item("FileChange", changes={"/w/b": {"type": "add", "content": "b"}}),
    lambda r: r.item("McpToolCall", server="s", tool="t", result={"content": [{"text": "r"}]}),
    lambda r: r.response("reasoning", summary=[{"text": "hm"}]),
    lambda r: r.rewind(),
    lambda r: r.compact(),
    lambda r: r.add("novel"),
]


@given(steps=st.lists(st.sampled_from(STEPS), min_size=10, max_size=40), data=st.data())
def test_reading_in_pieces_equals_reading_whole(home, steps, data):
    rollout = Rollout(home, THREAD, "/w/api")
    for step in steps:
        step(rollout)
    whole, pieces = fold(rollout), Folded()
    text = rollout.path.read_bytes()
    cuts = data.draw(st.sets(st.integers(1, 99), min_size=5, max_size=25))
    for cut in [*sorted(cuts), 100]:
        rollout.path.write_bytes(text[: len(text) * cut // 100])
        pieces.read(SourceFile(str(rollout.path)), pieces.bookmark)
    assert pieces.turns == whole.turns
    assert (pieces.abandoned, pieces.skipped) == (whole.abandoned, whole.skipped)


def mutations(value):
    yield from (None, True, -1, 1e400, "", "x", [], [None], {}, {"x": []})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: mutant} for mutant in mutations(inner))
    elif isinstance(value, list) and value:
        yield from ([mutant, *value[1:]] for mutant in mutations(value[0]))


def test_no_mutation_of_a_line_raises_or_costs_the_next_turn(rollout):
    for step in STEPS:
        step(rollout)
    lines, end = deepcopy(rollout.lines), len(rollout.lines)
    after = rollout.prompt("next").lines[end:]
    for index, line in enumerate(lines):
        for mutant in mutations(line):
            if isinstance(mutant, dict):
                parser = RolloutParser(THREAD, None, None)
                for fed in (*lines[max(0, index - 2) : index], mutant, *after):
                    parser.feed(fed)
                assert any(("prompt", "next") in said(turn) for turn in parser.finish())


def test_a_patch_splits_into_its_files():
    patch = (
        "apply_patch <<EOF\n*** Begin Patch\n*** Add File: a b.md\n+*** End Patch\n"
        "*** Update File: c\n*** Move to: d\n@@\n *** Add File: quoted\n-x\n*** End of File\n"
        "*** Delete File: e\n*** End Patch\nEOF"
    )
    assert split_patch(patch.replace("\n", "\r\n")) == [
        ("a b.md", "+*** End Patch"),
        ("c", "[moved to d]"),
        ("d", "@@\n *** Add File: quoted\n-x"),
        ("e", "[deleted]"),
    ]


@pytest.mark.parametrize("spell", [float, str])
def test_respelled_numbers_keep_an_exit_code_and_a_duration(rollout, spell):
    duration = {"secs": spell(1), "nanos": spell(500_000_000)}
    rollout.prompt("go").ran("c1", "make", "no rule", spell(2), duration=duration)
    metadata = {"exit_code": spell(3), "duration_seconds": spell(0.25)}
    rollout.call("shell", {"command": ["ls"]}, json.dumps({"output": "", "metadata": metadata}))
    commands = fold(rollout).parts("command")
    assert [(part.exit_code, part.duration_ms) for part in commands] == [(2, 1500), (3, 250)]
