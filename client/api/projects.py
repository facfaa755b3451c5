"""Projects, each joined from its workspaces on every device."""

from datetime import datetime

from msgspec import Struct

from memspace.client.api.context import ChosenProject, Context
from memspace.client.api.notes import projects_at
from memspace.node.archive.workspaces import projects_of
from memspace.origin.answer import DeviceState
from memspace.origin.errors import NotFound
from memspace.origin.notes import GLOBAL
from memspace.origin.origin import Where
from memspace.origin.ranking import timestamp
from memspace.origin.reach import ListRequest


class Project(Struct, kw_only=True):
    name: str
    origins: list[str] = []
    records: int = 0
    """Over its origins, so one that two devices hold counts twice."""
    last: datetime | None = None
    private: bool = False
    """On this device."""


class Projects(Struct):
    projects: list[Project]
    devices: list[DeviceState]


def list_projects(context: Context) -> Projects:
    replies, devices = context.registry().ask(ListRequest(), Where())
    listed = {
        f"{reach.device}/{workspace.name}": workspace
        for reach, listing in replies
        for workspace in listing.workspaces
        if workspace.records and workspace.project != GLOBAL
    }
    names, refused = projects_at(context, set(listed)), context.history.sharing().refused()
    projects: dict[str, Project] = {}
    for origin, workspace in listed.items():
        name = names.get(origin, workspace.project)
        project = projects.setdefault(name, Project(name=name))
        project.origins.append(origin)
        project.records += workspace.records
        project.last = max(project.last, workspace.last, key=timestamp)
        project.private |= origin.startswith(f"{context.device}/") and workspace.id in refused
    context.audit_listing("ListWorkspaces", set(listed))
    return Projects(sorted(projects.values(), key=lambda p: (-timestamp(p.last), p.name)), devices)


def choose(context: Context, name: str) -> ChosenProject:
    """By the name that it is listed under. No other device is told that name."""
    history, registry = context.history, context.registry()
    visible = context.viewer().workspaces  # an agent must not gain a private one by naming it
    named = {w: projects_of(history.db, w) for w in history.workspaces() if w.id in visible}
    here = [workspace for workspace, names in named.items() if name in names]
    here.sort(key=lambda each: (each.project != name, not each.root, not each.seen, each.name))

    def is_elsewhere() -> bool:
        return any(w.project == name for each in registry.known().values() for w in each)

    if not (here or is_elsewhere()):
        _, devices = registry.ask(ListRequest(), Where())
        if not is_elsewhere():
            silent = "".join(f" {d.describe()}." for d in devices if d.state != "live")
            raise NotFound(f"There is no project {name[:80]!r}.{silent}")
    names = dict.fromkeys([*(each for workspace in here for each in named[workspace]), name])
    return ChosenProject(tuple(names), tuple(here))
