"""Tokens and cost, on one device and across two."""

from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from memspace.client import Memory
from memspace.client.api.usage import cost_of
from memspace.origin.reach import Spending
from support.claude import Transcript
from support.cli import run
from support.nodes import Network, pair

WHEN = datetime(2026, 3, 1, 12, tzinfo=UTC)


def spent(model, **tokens):
    return Spending(project="p", source="s", session="k", model=model, time=WHEN, **tokens)


@pytest.mark.parametrize(("cached", "over"), [(20_000, 0), (230_000, 200_000)])
@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-5-codex", "gemini-2.5-pro"])
def test_a_sum_costs_what_its_calls_do(model, cached, over):
    one = Usage(input_tokens=900 + cached, cache_read_tokens=cached, output_tokens=70)
    expected = calc_price(one, model, genai_request_timestamp=WHEN).total_price
    three = spent(f"vendor/{model}", over=over, input=2700, cache_read=3 * cached, output=210)
    assert cost_of(three) == pytest.approx(3 * float(expected))


def test_an_unknown_model_is_unpriced_and_never_free(home):
    transcript = Transcript(home).prompt("hi").reply("hello")
    transcript.lines[-1]["message"]["model"] = "homegrown-7b"
    transcript.save()
    total = run("usage", "--json").json()["total"]
    assert (total["input"], total["output"], total["cost"], total["unpriced"]) == (10, 5, None, 15)
    assert "unpriced" in run("usage").out and "$" not in run("usage").out
    assert run("usage", "--source", "codex", "--json").json()["total"]["input"] == 0


def test_a_peer_sends_totals_for_granted_workspaces_and_a_shared_session_counts_once(tmp_path):
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        for machine, session, cwd in (
            (desk, "a", "/w/orders"),
            (desk, "both", "/w/orders"),
            (desk, "c", "/w/diary"),
            (laptop, "both", "/w/orders"),
        ):
            Transcript(machine.folder, session, cwd=cwd).prompt(session).reply("ok").save()
        pair(desk.serve(), laptop)
        laptop.sync()
        desk.devices.share("laptop", ["orders"], copy=True)
        with Memory(laptop.home.path) as memory:
            live = memory.usage()
            memory.pull()
            desk.stop()
            cached = memory.usage()
    assert {name: totals.input for name, totals in live.by["device"].items()} == {
        "laptop": 10,
        "desk": 10,
    }
    assert list(live.by["project"]) == ["orders"]
    assert (cached.by, cached.devices[1].state) == (live.by, "cached")
