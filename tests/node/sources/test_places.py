"""Exclusions and private workspaces rest on every call's command and paths being seen."""

import json
import os
from pathlib import Path

import pytest

from memspace.client import Memory
from support.archiving import archived
from support.sources import WRITERS, claude, gemini, opencode, vscode, zed

CWD = "/work/orders"
SOURCES = sorted(set(WRITERS) - {"vscode"})


@pytest.fixture
def memory():
    state = Path(os.environ["MEMSPACE_HOME"])
    state.mkdir(exist_ok=True)
    settings = '[exclude]\nfolders = ["/work/hr", "/work/orders/legal"]\ncommands = ["^vault "]\n'
    (state / "config.toml").write_text(settings)
    with Memory() as memory:
        yield memory


def call(source, writer, tool, arguments, output="quokka"):
    if source == "copilot":
        return writer.result(writer.call(tool, arguments), output)
    if source == "windsurf":
        return writer.step(tool, **arguments, output=output)
    if source == "hermes":
        return writer.tool(tool, arguments, {"output": output})
    return (getattr(writer, "tool", None) or writer.call)(tool, arguments, output)


def titles(memory):
    return [record.title for record in archived(memory)]


def said(memory):
    return [(part.kind, part.text) for record in archived(memory) for part in record.parts]


@pytest.mark.parametrize("source", SOURCES)
def test_a_turn_that_worked_in_an_excluded_folder_is_left_out(source, home, memory):
    calls = [
        ("read_many_files", {"paths": ["/work/orders/a.py", "/work/hr/pay.csv"]}),
        ("list_dir", {"target_directory": "/work/hr"}),
        ("mcp__files__fetch", {"files": [{"uri": "file:///work/hr/pay.csv"}]}),
        ("copy_path", {"source_path": "/work/hr/pay.csv", "destination_path": "/tmp/x"}),
        ("glob", {"pattern": "/work/hr/**/*.csv"}),
        ("run_shell_command", {"command": "ls", "working_dir": "/work/hr"}),
    ]
    writer = WRITERS[source](home, "a-session-of-some-length", CWD)
    if "cwd" not in writer.LACKS:
        calls += [("grep", {"pattern": "x", "path": "../hr"}), ("view", {"path": "legal/nda.md"})]
    for tool, arguments in calls:
        call(source, writer.prompt(f"use {tool}"), tool, arguments).reply("done")
    call(source, writer.prompt("other work"), "grep", {"pattern": "/work/hr", "path": "app"})
    writer.reply("done").save()
    assert titles(memory) == ["other work"]


@pytest.mark.parametrize("source", SOURCES)
def test_an_excluded_command_is_left_out_whichever_tool_ran_it(source, home, memory):
    writer = WRITERS[source](home, "a-session-of-some-length", CWD).prompt("go")
    call(source, writer, "shell", {"command": ["bash", "-lc", "vault read x"]})
    if source != "windsurf":  # whose arguments and output are one object
        call(source, writer, "mcp__box__execute_command", {"cmd": "vault read y", "host": "db"})
    writer.reply("done").save()
    stored = str(said(memory))
    assert "[excluded]" in stored and "vault" not in stored and "quokka" not in stored


def test_another_tools_command_keeps_its_other_arguments(home, memory):
    writer = claude.Writer(home, "s1", CWD).prompt("go")
    writer.tool("mcp__ssh__exec", {"host": "db", "command": "uptime"}, "3 days")
    writer.tool("SlashCommand", {"command": "/review"}, "ok").save()
    assert said(memory)[1:] == [
        *(("tool_call", 'host: "db"'), ("command", "uptime"), ("output", "3 days")),
        *(("tool_call", 'command: "/review"'), ("tool_result", "ok")),
    ]


def test_claudes_relative_path_starts_where_its_shell_stands(home, memory):
    writer = claude.Writer(home, "s1", CWD).prompt("look").reply("ok").cd(f"{CWD}/app")
    writer.tool("Grep", {"pattern": "x", "path": "../../hr"}, "quokka").prompt("other").save()
    assert titles(memory) == ["other"]


def test_an_attached_file_is_a_place(home, memory):
    texts = (
        "see @legal/a",
        "\n--- Content from referenced files ---",
        "\nContent from @legal/a:\n",
    )
    chat = gemini.Writer(home, "s1", CWD)
    chat.add("user", [{"text": text} for text in texts])
    chat.prompt("other").save()
    attached = {"type": "file", "filename": "pay.csv", "url": "file:///work/hr/pay.csv"}
    opencode.Writer(home, "ses_1", CWD).add("user", attached).reply("quokka").save()
    thread = zed.Writer(home, "s1", CWD).prompt("see")
    mention = {"uri": {"File": {"abs_path": "/work/hr/pay.csv"}}, "content": "quokka"}
    thread.messages[0]["User"]["content"].append({"Mention": mention})
    thread.save()
    assert titles(memory) == ["other"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda arguments: arguments,
        lambda arguments: {"type": "json", "value": arguments},
        lambda arguments: {"type": "text", "value": json.dumps(arguments)},
    ],
    ids=["bare", "json", "text"],
)
def test_zeds_arguments_are_read_bare_or_wrapped(wrap, home, memory):
    writer = zed.Writer(home, "s1", CWD).prompt("go")
    writer.call("terminal", wrap({"command": "vault read x", "cd": "orders"}), "quokka")
    writer.call("terminal", wrap({"command": "make"}), "built")
    edit = {"path": "orders/db.py", "edits": [{"old_text": "a", "new_text": "b"}]}
    writer.call("edit_file", wrap(edit), "")
    writer.prompt("read").call("read_file", wrap({"path": "/work/hr/pay.csv"}), "quokka")
    writer.prompt("list").call("terminal", wrap({"command": "ls", "cd": "orders/legal"}), "quokka")
    writer.save()
    (record,) = archived(memory)
    assert [(part.kind, part.path or part.text) for part in record.parts[1:]] == [
        *[("context", "[excluded]")] * 2,
        *(("command", "make"), ("output", "built"), ("edit", "db.py")),
    ]


def uri(path):
    return {"scheme": "file", "path": path}


def test_vscodes_outside_edit_has_a_path_and_a_plan_is_a_reply(home, memory):
    writer = vscode.Writer(home, "s1", CWD).prompt("go")
    writer.respond({"kind": "planReview", "title": "Plan", "content": "First the walrus."})
    for kind in ("info", "systemNotification", "autoModeResolution", "disabledClaudeHooks"):
        writer.respond({"kind": kind, "content": {"value": "for the screen"}})
    for name, more in [
        ("a.py", {"editKind": "edit"}),
        ("b.py", {"editKind": "delete"}),
        ("d.py", {"editKind": "rename", "originalUri": uri(f"{CWD}/c.py")}),
    ]:
        writer.respond({"kind": "externalEdit", "uri": uri(f"{CWD}/{name}"), **more})
    writer.save()
    (record,) = archived(memory)
    assert [(part.kind, part.path or part.text) for part in record.parts[1:]] == [
        ("reply", "First the walrus."),
        *(("edit", f"{name}.py") for name in "abcd"),
    ]
    assert record.parts[3].text == "[deleted]" and record.status == "success"


def test_vscodes_turn_in_an_excluded_folder_is_left_out(home, memory):
    hidden, writer = uri("/work/hr/a"), vscode.Writer(home, "s1", CWD)
    given = {"input": json.dumps({"path": "/work/hr/a"}), "output": "quokka"}
    for part in [
        {"kind": "externalEdit", "editKind": "edit", "uri": hidden},
        {"kind": "externalEdit", "editKind": "rename", "uri": uri("/a"), "originalUri": hidden},
        {"kind": "workspaceEdit", "edits": [{"oldResource": hidden}]},
        {"kind": "toolInvocationSerialized", "toolId": "mcp_read", "resultDetails": given},
    ]:
        writer.prompt(part["kind"]).respond(part)
    ran = {"input": json.dumps({"command": "vault read x"}), "output": "quokka"}
    tool = {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "resultDetails": ran}
    writer.prompt("other").respond(tool).save()
    assert said(memory) == [("prompt", "other"), *[("context", "[excluded]")] * 2]
