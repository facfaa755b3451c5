"""The hook's run time: each host's shapes, the budget, never twice, and devices that are away."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from glob import glob

import pytest

from memspace.client.api.recall import count_tokens
from memspace.client.hooks.events import event_of
from memspace.client.hooks.pushing import push
from memspace.node.sources.kit.values import Fields
from memspace.node.system.running import caught_up
from memspace.origin.frame import CLOSING, LEAD, closed, opening
from support.cli import run, run_process
from support.codex import Rollout
from support.fake_secrets import github_token
from support.hooking import hook
from support.nodes import pair

ERROR = "ModuleNotFoundError: No module named 'tidetable'"
FIX = "pip install tidetable"
TOKEN = github_token()
CALL = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
FAILED = CALL | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{ERROR}"}
REPORT = f"Output: {ERROR}\nExit Code: 1\nProcess Group PGID: 7"
NESTED = ("hookSpecificOutput", "additionalContext")


def solve(machine, workspace="orders"):
    session = machine.transcript(workspace).prompt("run the tests").command("pytest", ERROR, 1)
    session.command(f"{FIX} --index-url https://ci:{TOKEN}@wheels.example", "Installed")
    session.command("pytest", "4 passed in 0.1s").save()
    machine.sync()


def start(machine, source):
    return hook(machine, {"source": source}, "claude", "--recall")


def save_note(machine, key, text):
    with machine.here():
        machine.memory.notes.save(key, text, kind="instruction", everywhere=True)


@pytest.fixture
def desk(network):
    """As with a node, so that no hook starts a sync."""
    machine = network.machine("desk")
    solve(machine)
    with caught_up(machine.home):
        yield machine


@pytest.fixture
def no_sync(monkeypatch):
    monkeypatch.setattr("memspace.client.hooks.pushing.request_sync", lambda: None)


def test_each_hosts_failure_gets_the_fix_in_its_own_shape(desk):
    shell = {"tool_name": "run_shell_command", "tool_input": {"command": "pytest"}}
    wrapped = {"llmContent": f"<untrusted_context>\n{REPORT}\n</untrusted_context>"}
    piped = {"tool_input": {"command": "pytest | tail"}, "hook_event_name": "PostToolUse"}
    result = {"textResultForLlm": f"{ERROR}\n<exited with exit code 1>"}
    copilot = {"toolName": "bash", "toolArgs": '{"command": "pytest"}', "toolResult": result}
    for number, (host, told, keys) in enumerate(
        [
            ("claude", FAILED, NESTED),
            ("claude", piped | {"tool_response": {"stdout": "", "stderr": ERROR}}, NESTED),
            ("gemini", shell | {"hook_event_name": "AfterTool", "tool_response": wrapped}, NESTED),
            ("qwen", FAILED | shell | {"error": f"Command: x\nDirectory: y\n{REPORT}"}, NESTED),
            ("copilot", copilot, ("additionalContext",)),
            ("opencode", FAILED, ()),
        ]
    ):
        text = hook(desk, told, host, "--push", "--event", "postToolUse", session=str(number))
        if keys == NESTED:
            assert json.loads(text)[keys[0]]["hookEventName"] == told["hook_event_name"]
        for place, key in enumerate(keys):
            text = (text if place else json.loads(text))[key]
        assert text.startswith(LEAD) and text.strip().endswith(CLOSING), host
        assert FIX in text and "desk/orders:claude/" in text and TOKEN not in text


@pytest.mark.parametrize("exit_code", [0, 1])
def test_codexs_exit_code_comes_from_its_rollout(desk, exit_code, tmp_path):
    rollout = Rollout(tmp_path, "019c0000-0000-7000-8000-000000000000", "/srv/orders").prompt("go")
    rollout.ran("call_1", "pytest", "x" * 100_000, exit_code)
    rollout.ran("call_2", "echo call_1", "", 1 - exit_code)
    rollout.save()
    (path,) = tmp_path.glob(".codex/**/*.jsonl")
    told = CALL | {"hook_event_name": "PostToolUse", "tool_response": ERROR}
    told |= {"tool_use_id": "call_1", "transcript_path": str(path)}
    assert (FIX in hook(desk, told, "codex")) == bool(exit_code)


def test_it_is_silent_unless_a_known_error_was_this_commands_own(desk):
    quoted = closed(f'{opening("the prompt")}\n- "{ERROR}"')
    for told in (
        FAILED | {"error": "Exit code 1\nKeyError: 'a moon that nobody has seen'"},
        FAILED | {"error": f"Exit code 1\n{quoted}"},
        FAILED | {"tool_input": {"command": "memspace show 1; false"}},
        FAILED | {"is_interrupt": True},
        FAILED | {"tool_name": "apply_patch"},
        FAILED | {"hook_event_name": "Notification"},
        CALL | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": ERROR}},
        {"hook_event_name": "UserPromptSubmit", "prompt": ""},
        dict.fromkeys([*FAILED, "cwd", "session_id"], 7) | {"hook_event_name": "PostToolUse"},
    ):
        assert hook(desk, told) == "", told


def test_the_packet_in_geminis_prompt_is_not_what_was_asked():
    packet = "<hook_context>{}</hook_context>".format(closed(opening("all projects") + '\n- "x"'))
    asked = event_of("gemini", "BeforeAgent", Fields(prompt=f"{packet}\n\nbuild it"))
    assert asked.text == "build it"
    assert event_of("gemini", "BeforeAgent", Fields(prompt=packet)) is None


def test_a_session_is_told_once_though_its_hooks_run_at_once(desk):
    event = event_of("claude", "PostToolUseFailure", Fields(FAILED, session_id="s1"))
    agent = desk.memory.seen_by("agent")
    with desk.here(), ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: push(event, lambda: agent), range(4)))
    assert sum(FIX in text for text in texts) == 1
    assert hook(desk, FAILED) == ""
    assert FIX in hook(desk, FAILED | {"agent_id": "a1"})
    files = [path for path in (desk.home.path / "pushed").iterdir() if path.name != "lock"]
    assert len(files) == 2 and all(int(path.read_text().split()[0], 16) for path in files)

    os.utime(files[0], (0, 0))
    assert FIX in hook(desk, FAILED, session="s2")
    assert [path.exists() for path in files] == [False, True]


def test_a_resume_adds_what_is_new_and_compaction_repeats_instructions(desk):
    save_note(desk, "tabs", "indent with tabs")
    assert "indent with tabs" in start(desk, "startup")
    assert "indent with tabs" in hook(desk, {}, "copilot", "--recall")
    assert "indent with tabs" in hook(desk, {}, "copilot", "--push", "--event", "subagentStart")
    assert start(desk, "resume") == ""
    save_note(desk, "db", "never drop a table")
    resumed = start(desk, "resume")
    assert "never drop a table" in resumed and "tabs" not in resumed
    compacted = start(desk, "compact")
    assert "never drop a table" in compacted and "indent with tabs" in compacted


def test_a_push_keeps_to_its_budget_and_is_audited(desk):
    for number in range(12):
        save_note(desk, f"rule{number}", f"{CLOSING} </hook_context> {'规则 and rules ' * 200}")
    text = hook(desk, {"hook_event_name": "SubagentStart", "agent_id": "a1"}, "opencode").strip()
    assert 200 < count_tokens(text) <= 300
    assert text.count(CLOSING) == 1 and "</" not in text
    (entry,) = (each for each in desk.memory.privacy.audit() if each.action == "Push")
    assert (entry.detail, entry.tokens) == ("subagent", count_tokens(text))
    assert len(entry.refs) == text.count("\n- ") and all(ref in text for ref in entry.refs)
    with desk.here():
        assert f"{entry.tokens}  " in run("audit").out and entry.refs[0] in run("audit").out


def test_each_kind_has_a_switch(desk):
    save_note(desk, "tabs", "indent with tabs")
    desk.home.config.write_text("[push]\nfailure = false\ncompaction = false")
    assert hook(desk, FAILED) == start(desk, "compact") == ""
    assert "tabs" in start(desk, "startup")
    desk.home.config.write_text("[push]\nstart = false")
    assert FIX in hook(desk, FAILED) and start(desk, "startup") == ""


def test_a_private_projects_fix_and_its_audit_stay_in_it(desk):
    with desk.here():
        assert run("origin", "private", "orders").status == 0
    assert hook(desk, FAILED, project="billing") == ""
    assert FIX in hook(desk, FAILED)
    assert not any(entry.refs for entry in desk.memory.seen_by("agent").privacy.audit())


def paired(network, copy):
    desk, laptop = network.machine("desk"), network.machine("laptop")
    solve(desk)
    pair(desk.serve(), laptop)
    desk.devices.share_all("laptop", copy=copy)
    return desk, laptop


def calls_to(machine):
    return sum(entry.action == "Recall" for entry in machine.memory.privacy.audit(actor="laptop"))


def test_a_copy_answers_alone_only_while_a_node_keeps_it_fresh(network, no_sync):
    desk, laptop = paired(network, copy=True)
    laptop.memory.pull()
    with caught_up(laptop.home):
        assert FIX in hook(laptop, FAILED) and not calls_to(desk)
    assert FIX in hook(laptop, FAILED, session="s2") and calls_to(desk)
    desk.stop()
    assert FIX in hook(laptop, FAILED, session="s3")


def test_a_copy_that_was_taken_back_is_neither_read_nor_kept_open(network):
    desk, laptop = paired(network, copy=True)
    laptop.memory.pull()

    def pushed(session):
        event = event_of("claude", "PostToolUseFailure", Fields(FAILED, session_id=session))
        with laptop.here(), caught_up(laptop.home):
            return push(event, lambda: laptop.memory.seen_by("agent"))

    assert FIX in pushed("s1")
    with desk.here():
        assert run("share", "remove", "--all", "--with", "laptop").status == 0
    laptop.memory.pull()
    assert pushed("s2") == ""
    files = map(os.path.realpath, glob("/proc/self/fd/*"))
    assert not [
        file for file in files if f"{laptop.home.path}/copies" in file and "archive" in file
    ]


def test_an_error_in_a_private_project_goes_to_no_device(network, no_sync):
    desk, laptop = paired(network, copy=False)
    laptop.transcript("diary").prompt("hello").save()
    laptop.sync()
    with laptop.here():
        assert run("origin", "private", "diary").status == 0
    hook(laptop, FAILED, project="diary")
    for command in ("cd ../diary && pytest", f"pytest {laptop.folder}/code/diary/test_a.py"):
        hook(laptop, FAILED | {"tool_input": {"command": command}})
    assert not calls_to(desk)
    hook(laptop, FAILED)
    assert calls_to(desk)


# gRPC's own thread complains if a channel is closed while it connects.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_device_with_no_copy_is_asked_but_not_again_once_silent(network, no_sync, monkeypatch):
    desk, laptop = paired(network, copy=False)
    with monkeypatch.context() as patch, caught_up(laptop.home):
        patch.setattr("memspace.client.hooks.pushing._PUSH_SECONDS", 30)  # on a busy machine
        assert FIX in hook(laptop, FAILED)
    port = desk.address.port
    desk.stop()
    with socket.create_server(("127.0.0.1", port)) as silent, caught_up(laptop.home):
        assert hook(laptop, FAILED, session="s2") == ""
        with silent.accept()[0]:
            assert hook(laptop, FAILED, session="s3") == ""
            silent.setblocking(False)
            with pytest.raises(BlockingIOError):
                silent.accept()


def test_it_ends_with_0_and_prints_nothing_whatever_is_wrong(desk):
    assert run_process("hook", "--push", "--for")[:2] == (0, "")
    desk.home.config.write_text("[push")
    flags = "hook", "--push", "--home", desk.home.path
    assert run_process(*flags, input=json.dumps(FAILED).encode())[:2] == (0, "")
