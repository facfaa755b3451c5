"""What can be done with the selected session, record or part."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.app import App

from memspace.client.api.results import resumption
from memspace.client.browser.dialogs import Picker
from memspace.client.browser.jobs import Jobs
from memspace.client.memory import Memory
from memspace.client.text import clipboard, count
from memspace.origin.plain_text import one_line
from memspace.origin.ref import Ref

_LONGEST_NOTICE = 400


def tell(app: App[None], message: str, problem: bool = False) -> None:
    text = one_line(message, _LONGEST_NOTICE)
    app.notify(text, severity="error" if problem else "information", markup=False)


class Actions:
    def __init__(self, app: App[None], memory: Memory, jobs: Jobs) -> None:
        self._app = app
        self._memory = memory
        self._jobs = jobs

    def copy_ref(self, ref: Ref) -> None:
        self._copy(lambda: (str(ref), str(ref)))

    def copy_text(self, ref: Ref) -> None:
        def read() -> tuple[str, str]:
            text = clipboard.text_at(self._memory, ref)
            return text, count(len(text.splitlines()), "line")

        self._copy(read)

    def copy_resume(self, ref: Ref) -> None:
        def read() -> tuple[str, str]:
            found = resumption(self._memory.context, ref)
            return found.command, f"for {found.device}: " * (not found.here) + found.command

        self._copy(read)

    def publish(self, ref: Ref) -> None:
        from memspace.client.browser.publishing import PublishDialog

        def review(chosen: str | None) -> None:
            if chosen:
                dialog = PublishDialog(self._memory, self._jobs, Ref.parse(chosen))
                self._app.push_screen(dialog, written)

        def written(path: Path | None) -> None:
            if path:
                tell(self._app, f"Wrote {path}")

        if ref.number is None:
            review(str(ref))
        else:
            choices = {str(ref.at(ref.number)): "this record", str(ref.at()): "the whole session"}
            self._app.push_screen(Picker("Publish", choices), review)

    def _copy(self, read: Callable[[], tuple[str, str]]) -> None:
        """`read` gives the text, and words for it."""

        def work() -> Callable[[], None]:
            text, words = read()
            if clipboard.copy_with_tool(text):
                return partial(tell, self._app, f"Copied {words}")
            return partial(self._copy_by_terminal, text, words)

        self._jobs.run("copy", work, lambda finish: finish())

    def _copy_by_terminal(self, text: str, words: str) -> None:
        self._app.copy_to_clipboard(text)
        tell(self._app, f"Asked the terminal to copy {words}")
