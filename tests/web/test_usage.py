"""`/usage`, and its charts."""

import html
import re
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from memspace.client.web import charts
from support import claude
from support.cli import run

NOON = datetime(2026, 3, 4, 12).astimezone(UTC)
_ids = count()


@pytest.fixture
def spend(home, memory, monkeypatch):
    def spent(days_before=0, project="orders", model=claude.MODEL, tokens=100_000):
        monkeypatch.setattr(claude, "MODEL", model)
        folder, start = f"/home/dev/code/{project}", NOON - timedelta(days_before)
        session = claude.Transcript(home, f"session-{next(_ids)}", folder, start=start)
        session.prompt("round the tax").reply("Done.")
        session.lines[-1]["message"]["usage"]["input_tokens"] = tokens
        session.save()
        memory.sync()

    return spent


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def columns(response):
    """The label of each, and the heights of its pieces."""
    plot = response.text.partition('class="columns"')[2].partition("</svg>")[0]
    return {
        html.unescape(label): [*map(float, re.findall(r'"series-\d".* height="(.*)%"', marks))]
        for label, marks in re.findall(r'(?s)<a [^>]*aria-label="(.*?)"(.*?)</a>', plot)
    }


def test_with_no_calls_it_says_what_to_do(web, memory, spend):
    assert "memspace sources" in words(web(memory).get("/usage"))
    spend()
    assert "No model calls in this range" in words(web(memory).get("/usage?until=2020-01-01"))
    for query in ("since=soon", "by=day", "show=euros"):
        assert web(memory).get(f"/usage?{query}").status_code == 400


@pytest.mark.parametrize("since", ["", "2026-03-03"])
def test_the_totals_are_those_of_the_command(web, memory, spend, since):
    spend(2), spend(), spend(project="payroll", model="claude-opus-4-1")
    tokens, cost = re.search(r"(.* cache write): (.*)", run("usage", "--since", since).out).groups()
    page = words(web(memory).get(f"/usage?since={since}"))
    assert f"Cost at list prices {cost} " in page and tokens in page
    assert "payroll 100.0k $1.50" in page and "2026-03-04 2 200.0k $1.80" in page


def test_columns_are_as_high_as_their_figures(web, memory, spend):
    spend(2), spend(), spend(project="payroll", model="claude-opus-4-1")
    assert columns(web(memory).get("/usage")) == {
        "Mon 2026-03-02: $0.30, 100.0k tokens": [15.0],
        "Wed 2026-03-04: $1.80, 200.0k tokens": [75.02, 15.0],
    }


def test_long_ranges_go_by_week_and_month_and_lose_nothing(web, memory, spend):
    spend(), spend(1), spend(200)
    assert "Week of 2026-03-02: $0.60, 200.0k tokens" in columns(web(memory).get("/usage"))
    spend(9000)
    for query in ("", "?since=0002-01-01"):
        page = web(memory).get(f"/usage{query}")
        assert len(columns(page)) == 3 and "March 2026: $0.60, 200.0k tokens" in columns(page)


def test_an_unknown_price_is_never_zero(web, memory, spend):
    spend(2, model="homemade-<b>")
    page = web(memory).get("/usage")
    assert "Tokens per day" in page.text and "$" not in words(page) and "-<b>" not in page.text
    spend()
    page = web(memory).get("/usage")
    assert "Mon 2026-03-02: unpriced, 100.0k tokens" in columns(page)
    assert page.text.count('<text class="unknown"') == 1 and "$0.00" not in page.text
    assert "$0.30 + unpriced 100.0k tokens have no known price" in words(page)
    assert "homemade-<b> 100.0k unpriced" in words(page)


@pytest.mark.parametrize("most", [0, 0.004, 0.01, 0.3, 1, 79, 80, 81, 999, 1.6e9])
def test_the_axis_holds_the_highest_column(most):
    ticks = charts.stacked([charts.Column("", "", [most])], 0.01).ticks
    assert ticks[0] == 0 and 2 <= len(ticks) <= 6 and most <= ticks[-1] <= max(2 * most, 0.01)


@pytest.mark.parametrize("scheme, width", [("dark", 1280), ("light", 360)])
def test_in_a_browser(visit, axe, memory, spend, scheme, width):
    for day in range(8):
        spend(3 * day, f"project-{day}", tokens=10_000 * (day + 1))
    spend(model="homemade")
    page = visit(memory, "usage", color_scheme=scheme, viewport={"width": width, "height": 800})
    page.get_by_label("Split by").get_by_text("Project").click()
    page.get_by_text("4 others").wait_for()
    page.wait_for_load_state()
    assert not axe(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Sun 2026-03-01: $").click()
    page.get_by_text("2026-03-01 to 2026-03-01").wait_for()
    page.go_back()
    page.get_by_text("4 others").wait_for()
