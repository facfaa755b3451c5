import socket
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from memspace.client.node import NodeControl
from memspace.node.service import launch
from memspace.node.service.launch import Launch
from support.cli import run
from support.fake_secrets import github_token
from support.service_managers import put_on_path

PRIVATE = ("--listen", "127.0.0.1:0", "--no-discovery")
AWKWARD = '50% of "my" $files\\ é & <more> %h'
each_platform = pytest.mark.parametrize("platform", ["linux", "darwin"], indirect=True)


@pytest.fixture(autouse=True)
def manager(home, monkeypatch):
    monkeypatch.setenv("MEMSPACE_HOME", str(home / AWKWARD))
    monkeypatch.setattr(launch, "PLATFORM", "linux")
    return put_on_path(home, monkeypatch)


@pytest.fixture
def platform(request, monkeypatch):
    monkeypatch.setattr(launch, "PLATFORM", request.param)


def files(home):
    return [*home.rglob("*.service"), *home.rglob("*.plist")]


@each_platform
def test_a_service_is_planned_installed_restarted_and_removed(
    platform, control, manager, home, monkeypatch
):
    monkeypatch.setenv("CODEX_HOME", str(home / AWKWARD / "codex"))
    monkeypatch.setenv("GITHUB_TOKEN", github_token())
    planned = run("node", "install", *PRIVATE, "--dry-run").out
    assert "Would run:" in planned and not files(home) and not control.home.path.exists()

    assert run("node", "install", *PRIVATE).status == 0
    (file,) = files(home)
    assert file.read_text() in planned and github_token() not in planned
    status = control.status()
    assert status.state == "running" and status.service.path == str(file)
    assert psutil.Process(status.pid).environ()["CODEX_HOME"] == str(home / AWKWARD / "codex")
    assert control.plan_install().text == file.read_text()
    assert NodeControl(home / "another").check_service() is None

    control.stop()
    (manager / "calls").unlink()
    again = control.start()
    assert (again.host, again.discovery) == ("127.0.0.1", False)
    assert "start" in (manager / "calls").read_text()

    assert "Would remove" in run("node", "uninstall", "--dry-run").out and file.exists()
    assert run("node", "uninstall").status == 0
    assert not files(home) and not (manager / "registered").exists()
    assert control.status().state == "stopped" and (control.home.path / "archive.db").exists()
    assert run("node", "uninstall") == (0, "No service is installed.\n", "")


def test_a_failed_install_puts_back_the_node_and_the_service(control, manager, home):
    before = control.start("127.0.0.1:0", discovery=False)
    (manager / "broken").touch()
    result = run("node", "install")
    assert result.status == 1 and "connect to bus" in result.err and "node start" in result.err
    assert not files(home) and control.status().address == f"127.0.0.1:{before.port}"

    (manager / "broken").unlink()
    assert control.install().port == before.port
    text = files(home)[0].read_text()
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        result = run("node", "install", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert result.status == 1 and "in use" in result.err
    assert files(home)[0].read_text() == text
    assert control.status().address == f"127.0.0.1:{before.port}"


def test_a_node_that_would_end_at_logout_is_advised_on(manager):
    assert "enable-linger" in run("node", "install", "--dry-run").err
    (manager / "lingers").touch()
    assert run("node", "install", "--dry-run").err == ""


@each_platform
def test_a_service_that_has_gone_stale_is_found_out(platform, control, manager, monkeypatch):
    plan = control.plan_install("127.0.0.1:0", discovery=False)
    file = Path(plan.path)
    file.parent.mkdir(parents=True)
    file.write_text(plan.text)
    (manager / "registered").touch()
    (manager / "lingers").touch()
    assert control.check_service().problems == []

    service = launch.manager_for(control.home)
    command, variables = service.installed()
    file.write_text(service.write(Launch([f"/{AWKWARD}/python", *command[1:]], variables)))
    (manager / "registered").unlink()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/somewhere")
    gone, disabled, moved = control.check_service().problems
    assert control.check_service().fatal == [gone, disabled]
    assert f"/{AWKWARD}/python" in gone and "at login" in disabled and "CLAUDE_CONFIG_DIR" in moved


@each_platform
def test_a_file_of_the_owners_own_is_left_alone(platform, control):
    file = Path(control.plan_install().path)
    file.parent.mkdir(parents=True)
    file.write_text("[Service]\nExecStart=/bin/mine\n")
    assert "not written by memspace" in run("node", "install", *PRIVATE).err
    assert control.uninstall() is None and "mine" in file.read_text()


@pytest.mark.parametrize("platform", ["win32"], indirect=True)
def test_a_platform_without_a_manager_is_told_what_to_do(platform):
    result = run("node", "install", *PRIVATE)
    assert result.status == 1 and "memspace node start" in result.err
