"""Work that began on the desk, which is now off, goes on at the laptop."""

import json
import subprocess

import pytest

from support.fake_secrets import github_token
from support.nodes import Network, pair
from support.providers import check_anthropic, check_openai

HOSTS = ("claude", "codex")
OLD_WORDS = ("aardvark", "anteater", "antelope")


@pytest.fixture
def machines(tmp_path):
    with Network(tmp_path) as network:
        both = network.machine("desk"), network.machine("laptop")
        for machine in both:
            folder = machine.folder / "code/orders"
            subprocess.run(["git", "init", "--quiet", folder], check=True)
            remote = ["remote", "add", "origin", "git@example.com:team/orders.git"]
            subprocess.run(["git", "-C", folder, *remote], check=True)
        yield both


def work_and_switch_off(machines, agent, host):
    """Returns the ref of the desk's session."""
    desk, laptop = machines
    desk.put("code/orders/.env", f"anteater\nGITHUB_TOKEN={github_token(1)}\n")
    steps = [{"run": "cat .env"}, {"say": "It is the antelope."}]
    agent(desk, host, f"Find the aardvark with {github_token(2)}", steps)
    pair(desk.start(), laptop)
    desk.run("share", "add", "--all", "--with", "laptop", "--copy")
    laptop.run("pull")
    desk.stop()
    return hits(laptop, "aardvark")[0]["ref"]


def resume(laptop, *arguments):
    process = laptop.spawn("resume", *arguments, "--json", cwd=laptop.folder / "code/orders")
    out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out)[0]


def hits(machine, word):
    return machine.json("search", word)["hits"]


def assert_knows_the_past(request, words=OLD_WORDS):
    sent = json.dumps(request)
    assert all(word in sent for word in words) and "[REDACTED:" in sent
    assert github_token(1) not in sent and github_token(2) not in sent


@pytest.mark.parametrize("second", HOSTS)
@pytest.mark.parametrize("first", HOSTS)
def test_a_session_goes_on_with_the_first_machine_off(machines, agent, first, second):
    _, laptop = machines
    work_and_switch_off(machines, agent, first)
    found = resume(laptop, "--in", second)
    assert found["cwd"] == str(laptop.folder / "code/orders") and found["argv"][0] == second
    bill = laptop.json("usage")["total"]["output"]
    [request] = agent(laptop, second, "Now the badger.", args=found["argv"][1:]).requests
    assert_knows_the_past(request)
    if second == "claude":
        check_anthropic([each for each in request["messages"] if each["role"] != "system"])
    else:
        check_openai([each for each in request["input"] if each["type"] != "additional_tools"])
    assert [len(hits(laptop, word)) for word in (*OLD_WORDS, "badger")] == [1, 1, 1, 1]
    assert laptop.json("usage")["total"]["output"] == bill + 10
    own = laptop.run("export").stdout
    assert "badger" in own and not any(word in own for word in OLD_WORDS)


@pytest.mark.parametrize("host", HOSTS)
def test_old_turns_outlast_a_fork_a_compaction_and_a_second_resume_as_one_hit(
    machines, agent, host
):
    _, laptop = machines
    found = resume(laptop, work_and_switch_off(machines, agent, host))
    again, id_ = found["argv"][1:], found["session_id"]
    agent(laptop, host, "Now the badger.", args=again)
    summary = {"say": "<summary>We looked for the aardvark.</summary>"}
    if host == "claude":
        agent(laptop, host, "The ferret.", args=[*again, "--fork-session"])
        agent(laptop, host, "/compact", [summary], args=again)
        agent(laptop, host, "The bison.", args=again)
    else:
        agent(laptop, host, "The ferret.", args=["fork", id_])
        small = ["-c", "model_auto_compact_token_limit=50000", *again]
        agent(laptop, host, "The bison.", [{"run": "true", "tokens": 90000}, summary], args=small)
    new = ("badger", "ferret", "bison")
    assert [len(hits(laptop, word)) for word in (*OLD_WORDS, *new)] == [1] * 6
    records = map(json.loads, laptop.run("export").stdout.splitlines())
    retold = [part for record in records for part in record["parts"] if "aardvark" in part["text"]]
    assert {part["kind"] for part in retold} == {"context"}  # which is neither searched nor shared

    other = HOSTS[host == "claude"]
    for word, earlier in (("bison", "badger"), ("ferret", "ferret")):
        third = resume(laptop, hits(laptop, word)[0]["ref"], "--in", other)
        [request] = agent(laptop, other, "Last.", args=third["argv"][1:]).requests
        assert_knows_the_past(request, (*OLD_WORDS, word, earlier))


def test_gemini_gets_the_brief_in_its_first_message(machines, agent):
    _, laptop = machines
    found = resume(laptop, work_and_switch_off(machines, agent, "claude"), "--in", "gemini")
    *flags, _, prompt = found["argv"][1:]
    assert_knows_the_past(agent(laptop, "gemini", prompt, allow=False, args=flags).requests[0])
    own = laptop.run("export").stdout
    assert found["session_id"] in own and not any(word in own for word in OLD_WORDS)
