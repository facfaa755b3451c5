"""Checks every part of this machine's memspace, and says how to mend each fault."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from memspace.client.doctor import agents, connections, storage
from memspace.client.doctor.finding import Finding, Sign
from memspace.client.hosts.files import explain
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

__all__ = ["Finding", "examine"]

_BASICS = ("config", "archive", "choices")
_Check = Callable[[Home], Iterator[Sign]]
_CHECKS: dict[str, tuple[_Check, tuple[str, ...]]] = {
    "permissions": (storage.check_permissions, ()),
    "config": (storage.check_config, ()),
    "archive": (storage.check_archive, ()),
    "choices": (storage.check_choices, ()),
    "index": (storage.check_index, _BASICS),
    "sources": (storage.check_sources, _BASICS),
    "shells": (connections.check_shells, ()),
    "agents": (agents.check_agents, ()),
    "node": (connections.check_node, ()),
    "devices": (connections.check_devices, _BASICS),
}
"""Each with those that it cannot do without."""


class _UntouchedHome(Home):
    """Opening a home makes it private, which would hide that fault instead of reporting it."""

    def create(self) -> Path:
        return self.path


def examine(home: str | os.PathLike[str] | None = None, *, fix: bool = False) -> Iterator[Finding]:
    """Findings as they are made. With `fix`, one is `fixed` only if a second look agrees."""
    opened = Home(home) if fix else _UntouchedHome(home)
    faulty: set[str] = set()
    for name, (check, needs) in _CHECKS.items():
        if broken := [need for need in needs if need in faulty]:
            yield Sign("unchecked", f"Not checked until the {broken[0]} is mended.").found_by(name)
            continue
        look = partial(_look, name, check, opened)
        for finding in _mended(look) if fix else look():
            if finding.state == "fault":
                faulty.add(name)
            yield finding


def _look(name: str, check: _Check, home: Home) -> dict[Finding, Sign]:
    signs = []
    try:
        for sign in check(home):
            signs.append(sign)
    except (MemspaceError, OSError) as error:
        cause, _, remedy = explain(error).partition(". ")
        signs.append(Sign("fault", f"{cause.rstrip('.')}.", remedy or None))
    return {sign.found_by(name): sign for sign in signs}


def _mended(look: Callable[[], dict[Finding, Sign]]) -> list[Finding]:
    before, failures = look(), {}
    mends = {finding: sign.mend for finding, sign in before.items() if sign.mend}
    for finding, mend in mends.items():
        try:
            mend()
        except (MemspaceError, OSError) as error:
            failures[finding] = replace(finding, remedy=explain(error), fixable=False)
    after = look() if mends else before
    ailing = {finding.subject for finding in after if finding.fixable}
    fixed = [
        replace(finding, state="fixed", remedy=None, fixable=False)
        for finding in mends
        if finding.subject not in ailing and finding not in failures
    ]
    told = {finding.subject for finding in fixed}
    rest = [f for f in after if f.state != "ok" or f.subject not in told]
    return [*fixed, *(failures.get(finding, finding) for finding in rest)]
