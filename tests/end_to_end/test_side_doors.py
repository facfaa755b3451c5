"""Indirect ways for text to reach a device that was never given it."""

import pytest

from memspace.client import Memory
from memspace.node.archive.preparing import prepare
from memspace.node.sources.events import Turn
from memspace.origin.record import Part
from memspace.privacy.redactor import Redactor
from support.nodes import pair


def recalled(*parts):
    prepare("claude", Turn(session_id="s", key="k", parts=list(parts)), Redactor())
    return [part.recalled for part in parts]


@pytest.mark.parametrize(
    "command",
    [
        "memspace note list | memspace pipe",
        "python -m memspace.client origins",
        "memspace run -- memspace origins",
        "uvx memspace@latest origins",
        "uv run --project ~/tools memspace origins",
        '"/opt/my tools/memspace" origins',
        "ssh -t desk memspace origins",
        "docker exec box memspace origins",
        "if memspace origins; then echo; fi",
        "{ memspace origins; } 2>&1",
        "nohup memspace origins",
    ],
)
def test_memspace_is_recognised_however_it_is_started(command):
    assert recalled(Part("command", command), Part("output", "nas/payroll")) == [True, True]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("memspace run -- make test", "ok"),
        ("make | memspace pipe", "ok"),
        ("cd memspace && ls", "README.md"),
        ("grep -r memspace docs", "docs/index.md:src/components"),
        ("uv run pytest memspace tests", "origin/main:doc/quickstart.md"),
    ],
)
def test_other_work_stays_searchable(command, output):
    assert recalled(Part("command", command), Part("output", output)) == [False, False]


def test_a_call_through_a_hosts_own_gateway_tool_is_recognised():
    call = Part("tool_call", "server: history\ntoolName: memory_status", tool="CallMcpTool")
    assert recalled(call, Part("tool_result", "nas/payroll", tool="CallMcpTool")) == [True, True]


def test_an_answer_that_reaches_a_transcript_indirectly_is_not_passed_on(network):
    nas, desk, laptop = map(network.machine, ("nas", "desk", "laptop"))
    nas.transcript("payroll").prompt("raise the quokka salaries").save()
    pair(nas.serve(), desk)
    nas.devices.share_all("desk")
    answer = desk.run("search", "salaries").stdout
    assert "quokka" in answer

    session = desk.transcript("orders").prompt("look around")
    session.command("ms salaries", answer).command("memspace pipe", answer)
    session.tool("BashOutput", {"bash_id": "1"}, answer)
    session.tool("Read", {"file_path": "saved.txt"}, answer).save()
    pair(desk.serve(), laptop)
    desk.devices.share_all("laptop")
    with Memory(laptop.home.path) as memory:
        (record,) = memory.show(memory.search("around").hits[0].ref.at()).records
        assert "quokka" not in str(record) and "ms salaries" in str(record)
        assert not memory.search("quokka").hits


def test_a_private_workspaces_failure_is_put_to_no_other_device(network):
    desk, laptop = network.machine("desk"), network.machine("laptop")
    laptop.transcript("diary").prompt("go").command("make quokka", "error: no quokka", 1).save()
    laptop.sync()
    pair(desk.serve(), laptop)

    def questions():
        return [entry.action for entry in desk.history.audit.entries()].count("Recall")

    with Memory(laptop.home.path) as memory:
        memory.privacy.set_private("diary")
        assert memory.lessons.fix().failure.command == "make quokka"
        assert questions() == 0
        memory.privacy.set_private("diary", False)
        assert [device.name for device in memory.lessons.fix().devices] == ["laptop", "desk"]
