"""Drives the browser with Textual's pilot, and reads what is on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key

from memspace.client import Memory
from memspace.client.browser.app import Browser
from support.nodes import PATIENCE

_CHARACTERS = {"asterisk": "*", "full_stop": ".", "question_mark": "?"}


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot
        self.main = app.screen

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.strips)

    @property
    def origins(self):
        """Of the rows in the list."""
        return [row.ref.origin for row in self.main.panes.results.rows]

    async def press(self, *keys):
        """Each once the jobs of the last are done. Then waits until nothing is left to do."""
        for key in keys:
            await self.until(lambda: not self.app.jobs.busy)
            await self.press_only(key)
        await self.settle()

    async def press_only(self, *keys):
        """The pilot's `press` would also wait for the process to idle, twice for each key."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else _CHARACTERS.get(key)))
            for _ in range(3):  # a key goes from the app to a widget, and its message back up
                await self.pilot.pause(0)

    async def search(self, text):
        self.main.query_one("#search").value = text
        await self.settle()

    async def settle(self):
        """A job's result may start another, so one idle moment proves nothing."""
        calm = 0
        while calm < 2:
            await self.until(lambda: not self.app.jobs.busy)
            await self.pilot.pause(0.01)
            calm = 0 if self.app.jobs.busy else calm + 1

    async def until(self, check):
        give_up = time.monotonic() + PATIENCE / 4
        while not check():
            assert time.monotonic() < give_up, self.text
            await asyncio.sleep(0.01)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))


@asynccontextmanager
async def browsing(machine, query="", size=(150, 40), cwd=None):
    with machine.here(), Memory(cwd=cwd or machine.folder) as memory:
        app = Browser(memory, query)
        try:
            async with app.run_test(size=size, notifications=True) as pilot:
                user = User(app, pilot)
                user.memory = memory
                await user.until(lambda: user.main.outcome and not user.main.syncing)
                await user.settle()
                yield user
        finally:
            assert app.jobs.stop(PATIENCE)
