import json
import os
import sys
import tomllib

import pytest

from memspace.client.hosts import jsonc, parts
from memspace.client.hosts.catalog import HOSTS, READING_TOOLS
from memspace.client.hosts.planning import check, plan
from memspace.client.mcp.opening import RECORDING
from memspace.origin.errors import MemspaceError
from support.cli import run
from support.fake_secrets import github_token

TOKEN = github_token()
VSCODE = "Library/Application Support" if sys.platform == "darwin" else ".config"
PLACES = {
    "claude": (".claude.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (f"{VSCODE}/Code/User/mcp.json", "servers"),
    "opencode": (".config/opencode/opencode.json", "mcp"),
    "qwen": (".qwen/settings.json", "mcpServers"),
    "copilot": (".copilot/mcp-config.json", "mcpServers"),
}
JSON_FILES = [
    "",
    "// nothing yet",
    "{ }",
    '{"SECTION":{},"key":"TOKEN","hooks":{"SessionStart":[]}}',
    '\ufeff{\r\n\t// mine\r\n\t"SECTION": {\r\n\t\t"a": {"env": {"K": "TOKEN"}}, // b\r\n\t},\r\n}',
]
TOML_FILES = ["", 'key = "TOKEN"', "[SECTION]\n", '\ufeff# mine\r\n[SECTION.a]\r\nK = "TOKEN"\r\n']


@pytest.fixture(autouse=True)
def no_programs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def values(path):
    return (tomllib.loads if path.suffix == ".toml" else jsonc.load)(path.read_text("utf-8-sig"))


def actions(*arguments):
    changes = run("mcp", *arguments, "--json").json()["changes"]
    return {(change["host"], change["part"]): change["action"] for change in changes}


@pytest.mark.parametrize("host", HOSTS)
def test_installing_twice_and_uninstalling_gives_back_the_original_bytes(host, home, tmp_path):
    file, section = PLACES[host]
    for text in [None, *(TOML_FILES if host == "codex" else JSON_FILES)]:
        if text is not None:
            write(home / file, text.replace("SECTION", section).replace("TOKEN", TOKEN))
        before = tree(home)
        preview = run("mcp", "install", host, "--hook", "--skill", "--dry-run")
        assert str(home / file) in preview.out
        assert "mcp serve" in preview.out
        assert TOKEN not in preview.out + preview.err
        assert tree(home) == before

        asks = ["permission"] * (host in ("claude", "gemini", "qwen"))
        assert actions("install", host) == {(host, part): "add" for part in ("server", *asks)}
        actions("install", host, "--hook", "--skill")
        entry = values(home / file)[section]["memspace"]
        command = entry["command"] if host == "opencode" else [entry["command"], *entry["args"]]
        assert os.path.isabs(command[0])
        assert command[command.index("mcp") + 1] == "serve"
        variables = entry["environment" if host == "opencode" else "env"]
        assert variables == {"MEMSPACE_HOME": os.environ["MEMSPACE_HOME"]}
        if text and "\r\n" in text:
            assert b"\n" not in (home / file).read_bytes().replace(b"\r\n", b"")
        installed = tree(home)
        assert set(actions("install", host, "--hook", "--skill").values()) == {"keep"}
        assert tree(home) == installed
        assert (tmp_path / "state/hosts.json").stat().st_size < 2000

        assert set(actions("uninstall", host).values()) == {"remove"}
        assert tree(home) == before


def test_only_the_hosts_found_are_installed_in(home):
    result = run("mcp", "install")
    assert (result.status, "Name one" in result.err) == (1, True)
    assert run("mcp", "install", "emacs").status == 2
    (home / ".codex").mkdir()
    (home / PLACES["vscode"][0]).parent.mkdir(parents=True)
    assert "/hooks" in run("mcp", "install", "--hook").err
    assert {host for host, _ in actions("install", "--hook")} == {"codex", "vscode"}


@pytest.mark.parametrize(
    ("host", "variable", "file"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("cursor", "CURSOR_CONFIG_DIR", "mcp.json"),
        ("vscode", "VSCODE_PORTABLE", "user-data/User/mcp.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
        ("opencode", "OPENCODE_CONFIG_DIR", "opencode.json"),
        ("qwen", "QWEN_HOME", "settings.json"),
        ("copilot", "COPILOT_HOME", "mcp-config.json"),
    ],
)
def test_a_tools_override_is_honoured(host, variable, file, home, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    plan(host).apply()
    assert "memspace" in values(tmp_path / "elsewhere" / file)[PLACES[host][1]]
    assert tree(home) == {}


def test_a_link_is_followed_and_the_mode_kept(home):
    real = write(home / "dotfiles/opencode", "{}")
    real.chmod(0o640)
    link = home / ".config/opencode/opencode.jsonc"
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    plan("opencode").apply()
    assert list(link.parent.iterdir()) == [link]
    assert link.is_symlink()
    assert ("memspace" in real.read_text(), real.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize(
    ("host", "text", "reason"),
    [
        ("gemini", f'{{\n"key": "{TOKEN}" oops}}', "not valid JSON at line 2"),
        ("gemini", '{"mcpServers": []}', "mcpServers is not an object"),
        ("gemini", '{"mcpServers": {"memspace": {"url": "x"}}}', "runs no command"),
        ("codex", f"\nkey = {TOKEN}", "not valid TOML at line 2"),
    ],
)
def test_a_file_that_cannot_be_edited_changes_nothing_anywhere(host, text, reason, home):
    path = write(home / PLACES[host][0], text)
    before = tree(home)
    result = run("mcp", "install", "claude", host)
    assert (result.status, tree(home)) == (1, before)
    assert str(path) in result.err
    assert reason in result.err
    assert TOKEN not in result.err


def test_a_failure_part_way_puts_the_earlier_files_back(home):
    path = write(home / ".qwen/settings.json", "{}")
    planned = plan(["codex", "qwen"], skill=True)
    path.write_text('{"theme": "new"}')
    before = tree(home)
    with pytest.raises(MemspaceError, match="changed meanwhile"):
        planned.apply()
    path.chmod(0o444)
    assert "read-only" in run("mcp", "install", "codex", "qwen").err
    assert tree(home) == before


def test_a_plan_can_be_undone(home):
    write(home / ".cursor/hooks.json", '{"version": 1, "hooks": {}}')
    before = tree(home)
    planned = plan(HOSTS, hook=True, skill=True)
    planned.apply()
    assert {check(host).state for host in HOSTS} == {"installed"}
    planned.undo()
    assert tree(home) == before


def test_a_stale_command_is_noticed_and_updated_and_the_users_additions_stay(home, monkeypatch):
    assert check("gemini").state == "missing"
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/gone/python")
        plan("gemini", hook=True).apply()
    path = home / ".gemini/settings.json"
    settings = values(path)
    settings["mcpServers"]["memspace"] |= {"trust": True, "env": {"MINE": "1"}}
    path.write_text(json.dumps(settings))
    assert check("gemini").state == check("gemini", "hook").state == "stale"

    assert list(actions("install", "gemini").values()) == ["update", "keep", "update"]
    assert "/gone" not in path.read_text()
    entry = values(path)["mcpServers"]["memspace"]
    assert (entry["trust"], set(entry["env"])) == (True, {"MINE", "MEMSPACE_HOME"})
    assert check("gemini").state == check("gemini", "hook").state == "installed"
    path.write_text("{")
    assert check("gemini").state == "unreadable"


def test_uninstalling_keeps_what_the_user_changed_meanwhile(home):
    plan("qwen", hook=True, skill=True).apply()
    path, mine = home / ".qwen/settings.json", {"type": "command", "command": "memspace hook"}
    settings = values(path)
    settings["hooks"]["SessionStart"][0]["hooks"].append(mine)
    path.write_text(json.dumps(settings | {"theme": "new"}))
    skill = write(home / ".qwen/skills/memspace/SKILL.md", "my own memspace skill")
    actions("install", "qwen", "--skill")
    actions("uninstall")
    assert values(path) == {"hooks": {"SessionStart": [{"hooks": [mine]}]}, "theme": "new"}
    assert skill.read_text() == "my own memspace skill"


def test_a_shared_hook_stays_until_its_last_host_is_uninstalled(home):
    plan(["vscode", "copilot"], hook=True).apply()
    assert len(values(home / ".copilot/hooks/memspace.json")["hooks"]["sessionStart"]) == 1
    assert actions("uninstall", "vscode") == {("vscode", "server"): "remove"}
    actions("uninstall", "copilot")
    assert tree(home) == {}


def test_a_windows_command_is_quoted_for_its_shell():
    words = ["C:\\Users\\A O'B\\memspace.exe", "hook"]
    assert parts.windows_line(words, powershell=True) == "& 'C:/Users/A O''B/memspace.exe' hook"
    assert parts.windows_line(words, powershell=False) == '"C:/Users/A O\'B/memspace.exe" hook'


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_files_that_moved_to_the_users_dotfiles_are_not_deleted(link, home):
    plan("gemini", hook=True, skill=True).apply()
    paths = [home / ".gemini/settings.json", home / ".gemini/skills/memspace/SKILL.md"]
    for path in paths:
        link(path.rename(home / path.name), path)
    assert "SKILL.md is a link" in run("mcp", "uninstall").err
    assert all(path.samefile(home / path.name) for path in paths)
    assert values(home / "settings.json") == {}


def test_a_hard_link_is_kept(home):
    path = write(home / ".claude.json", "{}")
    os.link(path, home / "other")
    plan("claude").apply()
    assert "memspace" in (home / "other").read_text()
    actions("uninstall")
    assert path.samefile(home / "other") and path.read_text() == "{}"


@pytest.mark.parametrize("folder", ["/opt/a b", "/opt/o'b $x/é"])
def test_a_hook_is_ours_however_its_paths_are_quoted(folder, home, monkeypatch):
    monkeypatch.setattr(parts, "own_command", lambda: [f"{folder}/memspace"])
    monkeypatch.setenv("MEMSPACE_HOME", str(home.parent / "it's here"))
    plan("claude", hook=True).apply()
    assert check("claude", "hook").state == "installed"
    actions("uninstall")
    assert tree(home) == {}


def test_the_tools_that_are_allowed_are_those_that_only_read():
    tools = json.loads(RECORDING.read_text())["tools"]
    reading = {tool["name"] for tool in tools if tool["annotations"].get("readOnlyHint")}
    assert reading == set(READING_TOOLS)


@pytest.mark.parametrize("undo", [("mcp", "uninstall"), ("setup", "--undo", "--yes")])
def test_the_users_own_allow_rules_stay_even_for_our_tools(undo, home):
    mine = ["mcp__memspace__memory_search", "Bash(ls)", "mcp__memspace__memory_save"]
    path = write(home / ".claude/settings.json", json.dumps({"permissions": {"allow": mine}}))
    assert actions("uninstall") == {}
    run("setup", "--yes", "--skip", "service", "--skip", "shells")
    settings = values(path)
    ours = [f"mcp__memspace__{tool}" for tool in READING_TOOLS if tool != "memory_search"]
    assert settings["permissions"]["allow"] == mine + ours
    settings["permissions"]["allow"].append("Read")
    path.write_text(json.dumps(settings))
    run(*undo)
    assert values(path) == {"permissions": {"allow": [*mine, "Read"]}}


@pytest.mark.parametrize("how", [("mcp", "install"), ("setup", "--yes", "--skip", "service")])
def test_the_first_releases_entries_are_upgraded_in_place(how, home):
    state, (program, *words) = os.environ["MEMSPACE_HOME"], parts.own_command()
    launch = {"command": program, "args": [*words, "mcp", "serve"], "env": {"MEMSPACE_HOME": state}}
    servers = write(home / ".claude.json", json.dumps({"mcpServers": {"memspace": launch}}))
    line = " ".join([program, *words, "hook --recall --for claude --home", state])
    start = [{"hooks": [{"type": "command", "command": line}]}]
    path = write(home / ".claude/settings.json", json.dumps({"hooks": {"SessionStart": start}}))
    for _ in range(2):
        assert run(*how).status == 0
        push = [{"type": "command", "command": line.replace("--recall", "--push"), "timeout": 5}]
        assert values(path)["hooks"] == {
            "SessionStart": start,
            "UserPromptSubmit": [{"hooks": push}],
            "PostToolUse": [{"matcher": "Bash", "hooks": push}],
            "PostToolUseFailure": [{"matcher": "Bash", "hooks": push}],
            "SubagentStart": [{"hooks": push}],
        }
        assert values(servers)["mcpServers"]["memspace"] == launch | {"alwaysLoad": True}
        assert check("claude", "permission").state == "installed"
    actions("uninstall")
    assert values(path) == values(servers) == {}


@pytest.mark.parametrize(("mine", "later"), [(None, None), (4000, None), (500, None), (None, 900)])
def test_codex_is_asked_to_wait_unless_the_user_says_how_long(mine, later, home):
    key = "mcp_optional_startup_grace_ms"
    path = write(home / ".codex/config.toml", f"{key} = {mine}\n" * bool(mine) + "[tui]\na = 1\n")
    actions("install", "codex", "--hook")
    assert values(path)[key] == (mine or 4000)
    assert "required" not in path.read_text() and "trusted_hash" not in path.read_text()
    path.write_text(path.read_text().replace("4000", str(later or 4000)) + "[later]\n")
    actions("uninstall")
    assert values(path).get(key) == (mine or later) and values(path)["tui"] == {"a": 1}


def test_read_only_permissions_do_not_hold_up_the_server(home):
    write(home / ".claude/settings.json", "{}").chmod(0o444)
    assert "by hand: mcp__memspace__memory_search" in run("mcp", "install", "claude").err
    assert (check("claude").state, check("claude", "permission").state) == ("installed", "missing")
