"""Backups. These open no `Memory`, so that they work when its archive or its config does not."""

import os
from pathlib import Path

from memspace.node.access.audit import AGENT, OWNER
from memspace.node.backup import backups
from memspace.node.backup.backups import Manifest, Restored
from memspace.node.system.home import Home

FilePath = str | os.PathLike[str]


def backup(path: FilePath, *, overwrite: bool = False, home: FilePath | None = None) -> Manifest:
    """Write raw history and this device's key to one private file, also while a node runs."""
    return backups.save(Home(home), Path(path).absolute(), overwrite)


def restore(
    path: FilePath,
    *,
    replace: bool = False,
    new_device: bool = False,
    home: FilePath | None = None,
    agent: bool = False,
) -> Restored:
    """With no pairings here, this becomes the device that was backed up, unless `new_device`."""
    return backups.restore(Home(home), Path(path), replace, new_device, AGENT if agent else OWNER)
