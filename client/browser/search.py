"""Search as you type: this device's answer at once, and everyone's when it comes."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from memspace.client.browser.jobs import Jobs
from memspace.client.memory import Memory
from memspace.client.question import Outcome, Question

_PAUSE_SECONDS = 0.15
"""Other devices are asked when the typing pauses, since each keeps a log of what it is asked."""
_SLOW_SECONDS = 0.4
_UNFINISHED_SECONDS = 0.7
"""For this long after a key, finding nothing only means that the word is not whole yet."""


class Finder:
    def __init__(
        self, memory: Memory, jobs: Jobs, show: Callable[[Outcome], None], slow: Callable[[], None]
    ) -> None:
        self._memory, self._jobs = memory, jobs
        self._show, self._slow = show, slow
        self.learn_devices()

    def learn_devices(self) -> None:
        self.device = self._memory.devices.name
        self.others = self._memory.devices.readable_names()

    def ask(self, question: Question, typing: bool = False, preview: bool = True) -> None:
        """Without `preview`, the list on the screen stays until every device has answered."""
        self._jobs.cancel("here", "everywhere", "no hits")
        self._jobs.run("slow", lambda: None, lambda _: self._slow(), delay=_SLOW_SECONDS)
        asked = question.origin.partition("/")[0]
        alone = asked == self.device or not self.others
        if preview and not alone and not asked:
            own = replace(question, origin=f"{self.device}/*")
            done = partial(self._preview, question)
            # Whatever goes wrong here goes wrong in the full search too, which reports it.
            self._jobs.run("here", partial(own.ask, self._memory), done, lambda _: None)
        self._jobs.run(
            "here" if alone else "everywhere",
            partial(question.ask, self._memory),
            partial(self._answer, typing),
            lambda problem: self._answer(False, Outcome(question, problem=problem)),
            delay=_PAUSE_SECONDS if typing and not alone else 0,
        )

    def _preview(self, question: Question, own: Outcome) -> None:
        if own.rows:
            self._show(own._replace(question=question, complete=False))

    def _answer(self, typing: bool, outcome: Outcome) -> None:
        self._jobs.cancel("here", "slow")
        if typing and outcome.question.text and not outcome.rows:
            self._jobs.run("no hits", lambda: outcome, self._show, delay=_UNFINISHED_SECONDS)
        else:
            self._show(outcome)
