"""The built extension in code-server, on a laptop that holds a copy of a sleeping desk.

The tests share one window, which starts untrusted and without memspace.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from editor.window import is_inside, opened
from playwright.sync_api import expect

from support.fake_secrets import github_token
from support.nodes import Network, pair

pytestmark = pytest.mark.skipif(not is_inside(), reason="run `make editor`")

MEMSPACE = Path(sys.executable).with_name("memspace")
TOKEN = github_token(1)
BEFORE = "def fetch(url):\n    return get(url)\n"
AFTER = "def fetch(url):\n    return with_jitter(lambda: get(url), attempts=5)\n"
MISSING = "ModuleNotFoundError: No module named 'tidal'"
MARKUP = "$(zap) <img src=x> ![a](http://127.0.0.1:9/a.png) [b](command:workbench.action.quit)"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def checkout(machine, code):
    project = machine.folder / "code/tides"
    machine.put("code/tides/net.py", code)
    for words in (
        "init --quiet --initial-branch main",
        "remote add origin https://example.com/team/tides.git",
        "add net.py",
        "-c user.name=Dev -c user.email=dev@example.com commit --quiet --message Start",
    ):
        subprocess.run(["git", *words.split()], cwd=project, env=machine.environment, check=True)
    return project


def record_history(desk):
    session = desk.transcript("tides").title("Outages and retries")
    for n in range(30):
        session.prompt(f"Look at module {n}.").reply("It is fine.")
    session.prompt("Make fetching survive outages.").reply("Clients retry in step, so: jitter.")
    session.edit("net.py", BEFORE, AFTER).reply(f"The quokka key is {TOKEN}\n{MARKUP}")
    session.save()
    session = desk.transcript("tides").prompt("Get the checks to pass.")
    session.command("python app.py", MISSING, 1).command("pip install tidal-tables", "Done")
    session.command("python app.py", "ok")
    session.command("jsonlint ports.json", "ports.json:1:12: error: Trailing comma", 1)
    session.edit("ports.json", "8080,}", "8080}").command("jsonlint ports.json", "ok").save()
    desk.transcript("payroll").prompt(f"wombat {MARKUP}").reply("Done.").save()


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editor")
    with Network(folder) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        checkout(desk, AFTER)
        project = checkout(laptop, BEFORE)
        (project / "net.py").write_text(AFTER)
        (project / "ports.json").write_text('{"web": 9090,}\n')
        record_history(desk)
        laptop.transcript("tides").prompt("Rename the gauges.").reply(f"Used {TOKEN}").save()
        pair(desk.serve(), laptop)
        desk.devices.share_all("laptop", copy=True)
        laptop.run("pull")
        desk.stop()
        laptop.close_files()

        # The project offers a memspace of its own, through PATH and through its settings.
        script(project / "bin/memspace", f"touch {folder}/ran")
        settings = {"memspace.path": str(project / "bin/memspace")}
        laptop.put("code/tides/.vscode/settings.json", json.dumps(settings))
        script(laptop.programs / "claude", 'echo "agent got $1 in ${PWD##*/}"; exec cat')
        laptop.put(".bashrc", "PS1='ready> '")
        path = f"{project}/bin:bin:{laptop.programs}:/usr/bin:/bin"
        environment = laptop.environment | {"PATH": path, "SHELL": "/bin/bash"}
        with opened(project, environment, folder / "data") as window:
            window.page.locator(".activitybar").get_by_role("tab", name="memspace").click()
            expect(window.side).to_contain_text("Trust this folder to see its sessions.")
            yield SimpleNamespace(window=window, ran=folder / "ran", home=laptop.folder)


@pytest.fixture
def untrusted(laptop, tmp_path):
    laptop.window.clear()
    yield laptop.window
    laptop.window.page.screenshot(path=tmp_path / "window.png")
    assert not laptop.ran.exists()


@pytest.fixture(scope="module")
def trusted(laptop):
    window = laptop.window
    window.set_path(MEMSPACE)
    window.command("Workspaces: Manage Workspace Trust")
    window.page.get_by_role("button", name=re.compile("^Trust( |$)")).first.click()
    expect(window.side).to_contain_text("Outages and retries")


@pytest.fixture
def window(trusted, untrusted):
    return untrusted


def search(window, query):
    window.command("memspace: Search history")
    window.picker.get_by_placeholder("Search the history of every device").fill(query)


def test_without_memspace_it_says_what_to_do(untrusted):
    untrusted.command("memspace: Search history")
    expect(untrusted.toasts).to_contain_text("memspace was not found on the remote machine")
    expect(untrusted.toasts.get_by_role("button", name="Open settings")).to_be_visible()


def test_an_untrusted_workspace_can_search_but_runs_no_git(untrusted, laptop):
    installed = laptop.home / ".local/bin/memspace"
    script(installed, f'pwd > {laptop.home}/folder; exec {MEMSPACE} "$@"')
    search(untrusted, "gauges")
    expect(untrusted.rows).to_have_count(1)
    expect(untrusted.rows).to_contain_text("Rename the gauges.")
    untrusted.accept()
    expect(untrusted.editor).to_contain_text("Used [REDACTED:")
    assert (laptop.home / "folder").read_text() == f"{laptop.home}\n"
    installed.unlink()
    untrusted.open("net.py", 2)
    untrusted.command("memspace: Why is this line here?")
    expect(untrusted.toasts).to_contain_text("Trust the workspace first")


def test_the_side_view_lists_this_project_on_every_device(window):
    rows = window.side.get_by_role("treeitem")
    expect(rows).to_have_count(3)
    expect(rows.filter(has_text="Rename the gauges.")).to_contain_text("laptop · claude")
    expect(window.side).to_contain_text("desk: cached as of")
    rows.filter(has_text="Outages and retries").click()
    expect(window.editor).to_contain_text("Look at module 0.")
    expect(window.editor).to_contain_text("! desk: cached as of")


def test_a_hit_opens_at_its_match_redacted_and_read_only(window):
    search(window, "--quokka")
    expect(window.rows).to_have_count(1)
    expect(window.rows).to_contain_text("The quokka key is [REDACTED:")
    expect(window.picker).to_contain_text("desk: cached as of")
    window.accept()
    expect(window.editor).to_contain_text("The quokka key is [REDACTED:")
    expect(window.editor).to_contain_text("<img src=x> ![a](http://127.0.0.1:9/a.png)")
    expect(window.editor).not_to_contain_text("Look at module 0.")
    window.keys.type("x")
    expect(window.editor).to_contain_text("Cannot edit in read-only editor")
    assert TOKEN not in window.page.content()


def test_recorded_markup_stays_text(window):
    search(window, "wombat")
    expect(window.rows).to_have_count(1)
    expect(window.rows).to_contain_text(f"wombat {MARKUP}")
    expect(window.rows.locator(".codicon-zap, img")).to_have_count(0)


def test_search_for_the_selection(window):
    window.open("net.py", 2)
    window.keys.press("Shift+End")
    expect(window.status).to_contain_text("selected")
    window.command("memspace: Search for the selection")
    expect(window.picker.locator("input")).to_have_value(AFTER.splitlines()[1].strip())
    expect(window.rows.first).to_contain_text("Make fetching survive outages.")


def test_why_a_line_is_here(window):
    window.open("net.py", 2)
    window.command("memspace: Why is this line here?")
    expect(window.editor).to_contain_text("Make fetching survive outages.")
    expect(window.editor).to_contain_text("desk: cached as of")
    window.editor.get_by_text("Read the session").click()
    expect(window.editor).to_contain_text("p1 prompt")
    expect(window.editor).to_contain_text("Clients retry in step")


def test_the_fix_for_a_diagnostic(window):
    window.open("ports.json", 1)
    expect(window.editor.locator(".squiggly-error")).to_be_attached()
    window.keys.press("F8")
    expect(window.editor.locator(".marker-widget")).to_contain_text("Trailing comma")
    window.keys.press("Control+.")
    expect(window.page.locator(".action-widget .focused")).to_contain_text("Find the fix")
    window.keys.press("Enter")
    expect(window.editor).to_contain_text(re.compile(r"edited\s+ports.json"))


def test_the_fix_for_a_failed_command(window):
    window.command("Terminal: Create New Terminal")
    expect(window.terminal).to_contain_text("ready>")
    expect(window.page.locator(".terminal-command-decoration").first).to_be_attached()
    window.page.locator(".terminal-wrapper.active").click()
    window.keys.type(f"{sys.executable} -c 'import tidal'\n")
    window.status.get_by_text("Find the fix").click()
    expect(window.editor).to_contain_text("pip install tidal-tables")

    window.page.locator(".terminal-wrapper.active").click()
    window.keys.type("true\n")
    expect(window.status).not_to_contain_text("Find the fix")
    window.keys.type(f"{sys.executable} -c '1 / 0'\n")
    window.status.get_by_text("Find the fix").click()
    expect(window.editor).to_contain_text("ZeroDivisionError")
    expect(window.editor).to_contain_text("No such failure has a recorded fix.")


def test_resuming_shows_the_differences_and_then_starts_the_agent(window):
    row = window.side.get_by_role("treeitem").filter(has_text="Get the checks to pass.")
    row.hover()
    row.get_by_role("button", name="Resume the session").click()
    expect(window.dialog).to_contain_text("Resume this session in claude?")
    expect(window.dialog).to_contain_text("ports.json")
    window.dialog.get_by_role("button", name="Resume").click()
    expect(window.terminal).to_contain_text("agent got --resume in tides")


def test_what_memspace_refuses_is_told_as_text(window):
    window.command("memspace: Resume in another agent")
    expect(window.picker).to_contain_text("The agent to go on in")
    window.picker.locator("input").fill("[b](command:workbench.action.quit)")
    window.accept()
    expect(window.toasts).to_contain_text("Cannot resume in '[b] (command:workbench.action.quit)'")
    expect(window.toasts.locator(".notification-list-item-message a")).to_have_count(0)


def test_another_devices_note_and_a_files_name_are_no_links(window, laptop):
    link, shown = "[b](command:workbench.action.quit)", "[b] (command:workbench.action.quit)"
    answer = {"sessions": [], "devices": [{"name": "desk", "state": "live", "note": link}]}
    stand_in = laptop.home / "stand-in"
    script(stand_in, f"[ $1 = why ] && exec sleep 30; echo '{json.dumps(answer)}'")
    window.set_path(stand_in)
    try:
        expect(window.side).to_contain_text(shown)
        expect(window.side.locator(".message a")).to_have_count(0)
        (laptop.home / "code/tides" / f"{link}odd.txt").write_text("numbat\n")
        window.command("Refresh Explorer")
        window.side.get_by_role("treeitem").filter(has_text="odd.txt").click()
        expect(window.editor).to_contain_text("numbat")
        window.command("memspace: Why is this line here?")
        expect(window.status).to_contain_text(f"Why {shown}")
    finally:
        window.set_path(MEMSPACE)
