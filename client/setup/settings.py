"""Showing and editing `config.toml`."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from memspace.client.hosts import files
from memspace.node.local.settings import load_settings
from memspace.node.system.home import Home, write_private
from memspace.origin.errors import MemspaceError

TEMPLATE = Path(__file__).with_name("config.toml").read_text("utf-8")


def effective_settings() -> dict[str, Any]:
    """Every setting, by section: the file's value, else the default. None means not set."""
    from memspace.node.semantic.embedders import DEFAULT_MODEL, shown

    config, _ = load_settings(Home().config)
    settings: dict[str, Any] = msgspec.to_builtins(config)
    if config.semantic.endpoint:
        settings["semantic"]["endpoint"] = shown(config.semantic.endpoint)
    else:
        settings["semantic"]["model"] = config.semantic.model or DEFAULT_MODEL
    return settings


def as_toml(settings: dict[str, Any]) -> str:
    import tomlkit

    tables = {
        name: {key: value for key, value in section.items() if value is not None}
        for name, section in settings.items()
    }
    return tomlkit.dumps(tables)


class Draft:
    """A copy to edit, so that a running node never sees a mistake. It lasts until it is saved.

    It is named after the settings that it began as, so it is never resumed over newer ones.
    """

    def __init__(self) -> None:
        self.target = Home().config
        self._original = files.read(self.target)
        self._start = self._original or TEMPLATE.encode()
        digest = sha256(self._start).hexdigest()[:8]
        self.path: Path = self.target.with_name(f"config.draft-{digest}.toml")
        self.resumed = self.path.exists() and self.is_changed()
        if not self.resumed:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_private(self.path, self._start)

    def is_changed(self) -> bool:
        return files.read(self.path) not in (self._start, None)

    def save(self) -> bool:
        """Whether there was a change to save. On any error the draft stays."""
        load_settings(self.path)
        if changed := self.is_changed():
            if files.read(self.target) != self._original:
                raise MemspaceError(
                    f"{self.target} changed meanwhile, and was left alone. Your edit is in "
                    f"{self.path}."
                )
            try:
                files.write(self.target, self.path.read_bytes())
            except OSError as error:
                raise MemspaceError(
                    f"Cannot write {self.target}: {error.strerror}. Your edit is in {self.path}."
                ) from None
        self.path.unlink(missing_ok=True)
        return changed
