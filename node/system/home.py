"""The private folder that holds all of one device's state."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path

from memspace.origin.errors import MemspaceError

CONFIG_NAME, MESH_NAME = "config.toml", "mesh.db"
_NEWS = "news.txt"
_CONFIG_LOOKALIKE = r"\.?(config|settings|memspace)(\.?(to?ml|txt|rtf|ya?ml|json|ini|conf|cfg))*"


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("MEMSPACE_HOME")
        if chosen:
            self.path = Path(chosen).expanduser().absolute()
            self.config = self.path / CONFIG_NAME
        else:
            import platformdirs

            self.path = platformdirs.user_data_path("memspace", appauthor=False)
            self.config = platformdirs.user_config_path("memspace", appauthor=False) / CONFIG_NAME

    @property
    def stands_alone(self) -> bool:
        """Whether it was never named or paired, and so is spared a database of devices."""
        return not (self.path / MESH_NAME).exists()

    def create(self) -> Path:
        """Make the folder if need be, and keep other users out of it."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.name == "posix" and self.path.stat().st_mode & 0o077:
                self.path.chmod(self.path.stat().st_mode & 0o700)
        except OSError as error:
            raise MemspaceError(
                f"Cannot use {self.path}: {error.strerror}. "
                "Set MEMSPACE_HOME to a folder that you can write to."
            ) from None
        return self.path

    def add_news(self, line: str) -> None:
        """For the next command that a person runs."""
        with suppress(OSError), (self.path / _NEWS).open("a", encoding="utf-8") as file:
            print(line, file=file)

    def take_news(self) -> list[str]:
        try:
            lines = (self.path / _NEWS).read_text("utf-8", errors="replace").splitlines()
            (self.path / _NEWS).unlink()
        except OSError:
            return []
        return lines

    def misplaced_configs(self) -> list[Path]:
        """Files that were probably meant to be the config, and that nothing reads."""
        import platformdirs

        exists = os.path.exists(self.config)
        folders = [self.config.parent, self.path]
        if not exists:  # beside one that does, these are more likely another home's
            folders += [
                platformdirs.user_config_path("memspace", appauthor=False),
                platformdirs.user_data_path("memspace", appauthor=False),
                *(Path.home() / name for name in (".config/memspace", ".memspace")),
            ]
        found = []
        for folder in dict.fromkeys(folders):
            with suppress(OSError):
                found += [
                    path
                    for path in sorted(folder.iterdir())
                    if re.fullmatch(_CONFIG_LOOKALIKE, path.name.strip(" ").lower())
                    and path.is_file()
                    and not (exists and path.samefile(self.config))
                ]
        return found


def write_private(path: Path, data: bytes, durable: bool = True) -> None:
    """Replace a file in one step, readable by its owner alone."""
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise
