"""This device's settings: its config, each section checked by the folder using it, and its name."""

import platform
from functools import partial
from pathlib import Path

from memspace.node.system.config import Checks, Config, checked_settings, suggest
from memspace.origin.errors import BadInput
from memspace.origin.ref import name_from
from memspace.privacy.redactor import Redactor


def load_settings(path: Path) -> tuple[Config, Redactor]:
    """The config, with every value in it checked, and the redactor that it describes."""
    return checked_settings(path, _checks)


def default_name() -> str:
    """The device's, until it is given one."""
    return name_from(platform.node().partition(".")[0], "device")


def _checks(config: Config) -> Checks:
    for name in config.sources:
        yield ("sources", name), partial(_check_source, name)
    for at, name in enumerate(config.exclude.sources):
        yield ("exclude", "sources", at), partial(_check_source, name)
    for name, pattern in config.decisions.markers.items():
        from memspace.node.recall.deciding import check_markers

        yield ("decisions", "markers", name), partial(check_markers, {name: pattern})


def _check_source(name: str) -> None:
    from memspace.node.sources.catalog import all_sources

    if name not in (known := [entry.name for entry in all_sources()]):
        raise BadInput(f"there is no source {name!r}. {suggest(name, known)}")
