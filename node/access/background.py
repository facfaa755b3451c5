"""Commands that an agent left running, whose output a later call reads by an id alone."""

import os
import re
from typing import NamedTuple

from memspace.node.access.exclusions import Exclusions
from memspace.node.access.places import places_of
from memspace.node.sources.events import Turn

_STARTED = r"Command [^\n]{0,80}background[^\n]{0,30}ID: ([\w-]+)"
_MOST_JOBS = 256


class Job(NamedTuple):
    """It is stored, so it holds nothing of the command's text."""

    folders: list[str]
    is_excluded: bool


def follow_jobs(turn: Turn, jobs: dict[str, Job], exclusions: Exclusions) -> list[str]:
    """Adds to `jobs`, and to the turn's places. Returns the excluded ones that it reads."""
    parts = turn.parts
    for at, part in enumerate(parts):
        is_news = part.kind == "output" and at and part.text.startswith("Command ")
        if is_news and (started := re.match(_STARTED, part.text)):
            places = {*places_of([parts[at - 1]], turn.cwd).paths} - {turn.cwd or ""}
            folders = {path if os.path.isdir(path) else os.path.dirname(path) for path in places}
            is_excluded = exclusions.is_excluded_command(parts[at - 1].text)
            jobs[started[1]] = Job(sorted(filter(os.path.isdir, folders)), is_excluded)
    if not jobs:
        return []
    calls = "\n".join(part.text for part in parts if part.kind in ("command", "tool_call"))
    read = {id_: job for id_, job in jobs.items() if id_ in calls}
    turn.places += [folder for job in read.values() for folder in job.folders]
    for id_ in [*jobs][:-_MOST_JOBS]:
        del jobs[id_]
    return [id_ for id_, job in read.items() if job.is_excluded]
