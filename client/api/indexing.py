"""Makes more of this machine searchable: the files in a folder, and its history by meaning."""

import os
from contextlib import suppress

from memspace.client.api.context import Context
from memspace.node.access.audit import AGENT, OWNER
from memspace.node.archive.archive import LONGEST_WAIT_SECONDS
from memspace.node.documents.indexing import (
    Indexer,
    IndexReport,
    Removal,
    Root,
    list_roots,
    remove_root,
)
from memspace.node.documents.walking import Tops, real_path
from memspace.node.semantic.vectors import EmbedReport
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.origin import Where

_BRIEF_SECONDS = 0.3


class Documents:
    """Paths start from the memory's `cwd`. An agent is held to the workspace that it is in."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._history = context.history
        self._actor = AGENT if context.agent else OWNER

    def index(self, path: str | os.PathLike[str]) -> IndexReport:
        """Make a file or folder searchable, or bring it up to date."""
        with self._history.changing():
            report = Indexer(self._history, *self._locate(path)).run()
        if report.added or report.updated or report.removed:
            self._log("index", report.path, [report.workspace], report.chunks)
        return report

    def remove(self, path: str | os.PathLike[str]) -> Removal:
        """Erase what was indexed of a root, unless another covers it. The files are left alone."""
        with self._history.changing():
            removal = remove_root(self._history, self._locate(path)[1])
        self._log("unindex", removal.path, [], 0)
        self._context.tell_store()
        return removal

    def roots(self) -> list[Root]:
        return list_roots(self._history, self._context.viewer())

    def _locate(self, path: str | os.PathLike[str]) -> tuple[Tops, str]:
        text, cwd = os.fspath(path), self._context.cwd
        try:
            root = real_path(os.path.join(cwd, os.path.expanduser(text))) if text else None
        except (OSError, ValueError):
            root = None
        if root is None:
            raise BadInput(f"{text[:80]!r} is not a path. Name a file or a folder, such as `docs`.")
        tops = Tops(self._history, cwd)
        if self._context.agent and not tops.is_current(root):
            problem = "is outside the current workspace"
            if tops.current is None:
                problem = "cannot be indexed from a folder that is no project's"
            raise BadInput(
                f"{text[:200]!r} {problem}. An agent indexes only the project that it works in: "
                "ask the user to run `memspace index` in their own terminal."
            )
        return tops, root

    def _log(self, action: str, path: str, origins: list[str], chunks: int) -> None:
        shown = self._history.redactor.redact(path)
        self._history.audit.change(action, shown, origins, chunks, self._actor)


def embed(context: Context) -> EmbedReport:
    vectors = context.history.vectors
    table = vectors.opt_in()
    with context.watch_embedding() as progress:
        return vectors.fill(table, LONGEST_WAIT_SECONDS, progress=progress)


def prepare(context: Context, query: str, where: Where, waits: bool) -> None:
    """What fails is an error to one who `waits` for all of it. Others find it in the answer."""
    vectors = context.history.vectors
    if waits:
        table = vectors.opt_in()
        if not table.generation.endpoint:
            vectors.embedder(table.generation)
        elif context.may_leave(about=where):
            vectors.embed_query(table, query)
        embed(context)
        return
    with suppress(MemspaceError):
        if existing := vectors.usable():
            vectors.fill(existing, seconds=_BRIEF_SECONDS)
