"""The distinct commands of every device: finding one, reading its output, and forgetting it."""

from contextlib import suppress
from datetime import timedelta
from typing import Literal

from msgspec.structs import replace

from memspace.client.api.context import Context
from memspace.node.sources.shells.entries import WITNESSES
from memspace.node.terminal.spool import Spool
from memspace.origin.commands import Commands, first_of, merge
from memspace.origin.errors import BadInput, MemspaceError
from memspace.origin.query import Names, Time, build_query, one_of
from memspace.origin.reach import ListCommands
from memspace.origin.ref import Ref
from memspace.origin.registry import Registry

Scope = Literal["all", "folder", "project", "device"]
_SYNC_WAIT_SECONDS = 0.5


class CommandHistory:
    def __init__(self, context: Context) -> None:
        self._context = context

    def find(
        self,
        fragments: str = "",
        *,
        scope: str = "all",
        agents: bool = False,
        origins: Names = (),
        sources: Names = (),
        status: str | None = None,
        since: Time = None,
        until: Time = None,
        regex: str | None = None,
        exclude: Names = (),
        exit_code: int | None = None,
        min_duration: str | timedelta | None = None,
        limit: int = 20,
        raw: bool = False,
        wait: bool = True,
    ) -> Commands:
        """The commands that hold every fragment, the best first; with none, the newest first.

        `scope` is `all`, or this `project`, `device` or `folder`. `raw` unmasks this machine's own.
        Without `wait` no device is called, and what is ready here and in copies answers.
        """
        context = self._context if wait else replace(self._context, longest_wait=0)
        query = build_query(
            *(fragments, sources, (), status, since, until, regex, limit),
            exclude=exclude,
            exit_code=exit_code,
            min_duration=min_duration,
        )
        one_of(scope, Scope, "scope")
        if scope == "folder" and context.peer:
            raise BadInput("Another device cannot ask about a folder. Leave out --folder or --as.")
        projects = context.projects
        request = ListCommands(
            query,
            agents=agents,
            folder=context.cwd if scope == "folder" else None,
            projects=projects,
            hurried=not wait,
        )
        is_own = scope in ("folder", "device")
        registry = Registry([context.local(raw)]) if is_own else context.registry(raw)
        where = context.where(origins)._replace(projects=projects if scope == "project" else ())
        replies, devices = registry.ask(request, where)
        found = [command for _, reply in replies for command in reply.commands]
        merged = merge(found, query.text, projects)
        total = sum(reply.total for _, reply in replies) - len(found) + len(merged)
        listed = first_of(merged, query.text, limit)
        context.audit_reading("ListCommands", listed)
        more = any(reply.more for _, reply in replies)
        return Commands(listed, devices, max(total, len(merged)), more)

    def catch_up(self) -> None:
        """Archives what was typed a moment ago, which even a running node has yet to."""
        with suppress(OSError):
            if Spool(self._context.home.path / "spool").waiting():
                self._context.try_sync(_SYNC_WAIT_SECONDS)

    def is_own(self, ref: str | Ref) -> bool:
        """Whether it names this device, so that reading it waits for no other."""
        return str(ref).startswith(f"{self._context.device}/")

    def output(self, ref: str | Ref, *, raw: bool = False) -> str | None:
        """What that run printed, if it was recorded."""
        ref = _of_record(ref)
        (record,) = self._context.show(ref.at(ref.number), limit=1, raw=raw).records
        following = record.parts[ref.part or 1 :][:1]
        return next((part.text for part in following if part.kind == "output"), None)

    def forget(self, ref: str | Ref, *, raw: bool = False) -> int:
        """Erases every run on this device of the command at `ref`. Returns how many there were.

        Without `raw`, commands that differ only under a mask count as one, as they are listed.
        """
        from memspace.client.api.privacy import Privacy

        context, ref = self._context, _of_record(ref)
        context.refuse_peer()
        if ref.device not in ("", context.device):
            raise MemspaceError(
                f"That command is from {ref.device}. Run `memspace forget {ref}` there, "
                "or here if that device was removed."
            )
        if ref.source not in WITNESSES:
            raise MemspaceError(
                f"An agent ran that command. `memspace forget {ref}` erases its whole turn."
            )
        return Privacy(context).forget_command(ref, raw).records


def _of_record(given: str | Ref) -> Ref:
    if (ref := Ref.parse(given)).number is None:
        raise BadInput(f"{ref} is a whole session. Give a ref that `memspace history` lists.")
    return ref
