"""A long session in `memspace web`, timed in Chromium until its match is drawn in view."""

from statistics import median

from benchmarks.harness import Bench, Device, Figures, milliseconds
from benchmarks.web import served
from tests.support.chromium import launched
from tests.support.claude import Transcript

_TURNS = 5000
_SOUGHT = {300: "aardvark", 1400: "bandicoot", 2500: "capybara", 3600: "dugong", 4900: "echidna"}
_IN_VIEW = """() => new Promise((done, fail) => requestAnimationFrame(() => setTimeout(() => {
  const { top } = document.querySelector(".target mark").getBoundingClientRect();
  top > 0 && top < innerHeight ? done(performance.now()) : fail("the match is out of view");
})))"""


def write_session(device: Device) -> None:
    session = Transcript(device.home)
    code = "\n".join(f"    total += price(items[{n}])  # with tax" for n in range(8))
    for turn in range(_TURNS):
        log = "".join(f"tests/test_cart.py::test_{n} PASSED\n" for n in range(20))
        session.prompt(f"Make the `cart` round step {turn} as the invoice does.")
        session.thinking("The rounding is done twice.").tool("Read", {"file_path": "cart.py"}, code)
        session.reply("It rounds **twice**, so I will:\n\n- sum first\n- round once")
        session.edit("cart.py", code, code.replace("items[3]", f"items[{turn}]"))
        session.command("pytest -q", log + _SOUGHT.get(turn, ""))
        session.reply(f"Done:\n\n```python\n{code}\n```")
    session.save()


def measure(bench: Bench) -> Figures:
    device = Device(bench.folder / "long-session", bench.folder / "long-session-state")
    write_session(device)
    device.run("sync")
    with device.memory() as memory:
        hits = {word: memory.search(word).hits[0].ref for word in _SOUGHT.values()}
    seconds = []
    with launched() as browser, served(device) as url:
        page = browser.new_page()
        page.goto(url)
        for word, ref in hits.items():
            page.goto(f"{url}session/{ref}?q={word}")
            seconds.append(page.evaluate(_IN_VIEW) / 1000)
    return {
        f"a session of {_TURNS:,} turns open at its match, first": milliseconds(seconds[0]),
        "the same at other matches, median": milliseconds(median(seconds[1:])),
    }
