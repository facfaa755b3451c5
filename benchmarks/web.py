"""`memspace web` as a real process, timed in Chromium until the frame is drawn."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from playwright.sync_api import Page

from benchmarks.harness import MEMSPACE, Bench, Device, Figures, milliseconds, p95
from tests.support.chromium import launched

_PAINTED = """() => new Promise((done) => new PerformanceObserver((seen) =>
  done(seen.getEntries().at(-1).startTime)).observe({ type: "paint", buffered: true }))"""
_WATCH = """() => { window.followed = new Promise((done) => {
  addEventListener("keydown", (key) => new MutationObserver(() =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - key.timeStamp)))
  ).observe(document.getElementById("results"), { childList: true }), { once: true });
}) }"""


@contextmanager
def served(device: Device) -> Iterator[str]:
    command = [MEMSPACE, "web", "--no-open", "--json"]
    with subprocess.Popen(
        command, env=device.environment, cwd=device.home, stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def painted(page: Page, url: str, showing: str) -> float:
    page.goto(url)
    assert page.locator(showing).count(), f"the page has no {showing}"
    return float(page.evaluate(_PAINTED)) / 1000


def keystroke(page: Page, query: str) -> float:
    """From a query's last letter until its hits are drawn."""
    page.fill("#q", query[:-1])
    page.wait_for_selector("#results[aria-busy=false]")
    page.evaluate(_WATCH)
    page.keyboard.press(query[-1])
    return float(page.evaluate("window.followed")) / 1000


def measure(bench: Bench) -> Figures:
    device, started, first = bench.synced, [], []
    with launched() as browser:
        page = browser.new_page()
        for _ in range(5):
            start = time.perf_counter()
            with served(device) as url:
                started.append(time.perf_counter() - start)
                first.append(painted(page, url, "[data-row]"))
                page.goto("about:blank")
        with served(device) as url:
            page.goto(url, wait_until="networkidle")
            followed = [keystroke(page, query) for query in bench.truth["queries"][:60]]
    return {
        "command to address": milliseconds(median(started)),
        "address to first screen, on a new server": milliseconds(median(first)),
        "keystroke to local results, median": milliseconds(median(followed)),
        "keystroke to local results, p95": milliseconds(p95(followed)),
    }
