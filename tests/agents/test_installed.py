"""What `memspace mcp install` gives the real agents, with nobody there to approve anything."""

import json
import shlex
import subprocess

import pytest
from agents.rig import PACKAGES, program

from memspace.client.doctor.agents import codex_hooks
from memspace.client.hosts import parts
from memspace.client.hosts.catalog import READING_TOOLS
from memspace.client.hosts.planning import plan
from memspace.client.mcp.opening import RECORDING
from support.nodes import COMMAND

DESCRIPTIONS = {
    tool["name"]: tool["description"] for tool in json.loads(RECORDING.read_text())["tools"]
}
CODEX = "agents", "codex"


@pytest.mark.parametrize("host", PACKAGES)
def test_a_new_session_gets_the_packet(network, agent, host):
    laptop = network.machine("laptop")
    laptop.run("note", "save", "editor", "I use helix", "--global")
    laptop.run("mcp", "install", host, "--hook")
    assert "I use helix" in agent(laptop, host, "Hello.").sent(0)


@pytest.mark.parametrize("host", PACKAGES)
def test_the_tools_are_there_at_once_and_only_reading_is_allowed(network, agent, host):
    laptop = network.machine("laptop")
    laptop.transcript("orders").prompt("Never use the quokka library.").reply("Noted.").save()
    laptop.sync()
    laptop.run("mcp", "install", host)
    steps = [
        {"mcp": "memory_decisions"},
        {"mcp": "memory_save", "args": {"key": "pet", "text": "a wombat"}},
    ]
    run = agent(laptop, host, "Hello.", steps, allow=False)
    for tool in READING_TOOLS:
        assert DESCRIPTIONS[tool] in run.sent(0)
    assert "quokka" not in run.sent(0) and "Never use the quokka library." in run.sent(1)
    is_saved = "wombat" in laptop.run("note", "list", "--all").stdout
    assert is_saved == (host == "codex")  # which by itself asks about no tool that destroys nothing


def test_doctor_asks_codex_whether_it_trusts_the_hooks(network):
    laptop = network.machine("laptop")
    laptop.programs.mkdir()
    (laptop.programs / "codex").symlink_to(program("codex"))
    laptop.run("mcp", "install", "codex", "--hook")
    settings = laptop.folder / ".codex/config.toml"

    def finding():
        findings = laptop.json("doctor")["findings"]
        return next(each for each in findings if (each["check"], each["subject"]) == CODEX)

    untrusted = finding()
    assert untrusted["message"].startswith("Codex skips 4 of 4") and "/hooks" in untrusted["remedy"]
    assert "trusted_hash" not in settings.read_text()

    with laptop.here():  # what /hooks does when the person says yes
        listed = codex_hooks(program("codex"))
    with settings.open("a") as file:
        for hook in listed:
            file.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    trusted = finding()
    assert trusted["state"] == "ok" and trusted["message"].endswith("It trusts the hooks.")


def test_a_command_in_codexs_sandbox_is_told_of_the_tools_once(network, agent):
    laptop = network.machine("laptop")
    laptop.transcript("orders").prompt("the quokka build fails").save()
    laptop.sync()
    memspace = shlex.join(COMMAND)
    steps = [{"run": f"{memspace} search build"}, {"run": f"{memspace} note save pet wombat"}]
    run = agent(laptop, "codex", "Hello.", steps)
    advice = "Use the MCP tools (memory_search, memory_save)"
    assert [run.sent(step).count(advice) for step in (1, 2)] == [1, 2]
    assert "quokka" in run.sent(1) and "Read-only file system" not in run.sent(2)


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_first_request_waits_for_a_server_on_a_busy_machine(network, agent, host, monkeypatch):
    laptop = network.machine("laptop")
    slow = ["/bin/sh", "-c", 'sleep 2; exec "$@"', "sh", *COMMAND]
    monkeypatch.setattr(parts, "own_command", lambda: slow)
    with laptop.here():
        plan(host).apply()
    assert DESCRIPTIONS["memory_fix"] in agent(laptop, host, "Hello.").sent(0)


def test_opencodes_plugin_passes_events_as_data_and_survives_a_lost_memspace(network, tmp_path):
    """Node stands in for OpenCode, which is not among the installed CLIs."""
    laptop = network.machine("laptop")
    error = "ModuleNotFoundError: No module named 'tidetable'"
    session = laptop.transcript("tides").prompt("test it").command("tox", error, 1)
    session.command("pip install tidetable", "Installed").command("tox", "4 passed").save()
    laptop.sync()
    laptop.run("note", "save", "editor", "I use helix", "--global")
    laptop.run("mcp", "install", "opencode", "--hook")
    plugin = (laptop.folder / ".config/opencode/plugins/memspace.js").read_text()
    driver = """
        const hooks = await Memspace({directory: process.cwd()}), sessionID = "s", system = []
        await hooks["experimental.chat.system.transform"]({sessionID}, {system})
        const result = {output: process.argv[2], metadata: {exit: 1}}
        const args = {command: "tox $(touch ran)"}
        await hooks["tool.execute.after"]({tool: "bash", sessionID, args}, result)
        console.log(JSON.stringify([system.join(), result.output]))
    """

    def drive(text):
        (tmp_path / "plugin.mjs").write_text(text + driver)
        command = ["node", tmp_path / "plugin.mjs", error]
        return json.loads(subprocess.check_output(command, env=laptop.environment, cwd=tmp_path))

    system, output = drive(plugin)
    assert "I use helix" in system and output.startswith(error) and "pip install" in output
    assert not (tmp_path / "ran").exists()
    assert drive(plugin.replace(parts.own_command()[0], "/gone/memspace")) == ["", error]
