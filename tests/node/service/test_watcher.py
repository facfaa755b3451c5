import shutil
import threading
from contextlib import closing, contextmanager

import pytest

from memspace.node.service import watcher
from support.nodes import eventually


@contextmanager
def following(root, path, ignoring):
    """The contents of `path`, as they were at each change that the watcher reported."""
    seen, done = [], threading.Event()

    def roots():
        if done.is_set():
            raise SystemExit
        return [root]

    def follow():
        with closing(watcher.changes(roots, ignoring)) as changes, pytest.raises(SystemExit):
            for _ in changes:
                try:
                    seen.append(path.read_text())
                except FileNotFoundError:
                    seen.append(None)

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


def refuse(*_, **__):
    raise OSError("no more watches")


@pytest.mark.parametrize("kind", ["folder", "file", "unwatchable", "inside our home"])
def test_a_root_is_followed_as_it_appears_grows_and_is_replaced(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(watcher, "_TICK_MS", 40)
    monkeypatch.setattr(watcher, "_POLL_SECONDS", 0.04)
    monkeypatch.setattr(watcher, "_LOOK_ANYWAY_SECONDS", 10_000)
    if kind == "unwatchable":
        monkeypatch.setattr(watcher, "watch", refuse)
    path = tmp_path / "tool" / "projects" / "one" / "session.jsonl"
    root = path if kind == "file" else path.parents[1]
    home = tmp_path if kind == "inside our home" else tmp_path / "state"
    with following(root, path, ignoring=home) as seen:
        eventually(lambda: seen)
        for text in ("appears", "grows longer", "is replaced", "grows once more"):
            if text == "is replaced":
                shutil.rmtree(tmp_path / "tool")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            eventually(lambda text=text: text in seen)


def test_a_folder_that_the_system_will_not_watch_is_polled(tmp_path, monkeypatch, caplog):
    """A missing path stands in for a full table of watches: watchfiles hides both or neither."""
    real = watcher.watch

    def failing(*_, **options):
        try:
            yield from real(tmp_path / "absent", **options)
        except FileNotFoundError:
            refuse()

    monkeypatch.setattr(watcher, "watch", failing)
    monkeypatch.setattr(watcher, "_LOOK_ANYWAY_SECONDS", 10_000)
    with closing(watcher.changes(lambda: [tmp_path], tmp_path / "state")) as changes:
        next(changes)
    assert "so they are polled" in caplog.text
