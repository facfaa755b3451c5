"""`pull` and the copy, from the command line."""

import threading

from memspace.node.mesh.server import paging
from memspace.node.mesh.server.feed import Backlog
from support.copies import cut_off, memory_of, rows_in_copy, shelf_of
from support.nodes import PATIENCE, Network, eventually, pair

TURNS = 60


def test_a_pull_that_is_killed_resumes_and_its_copy_answers(tmp_path, monkeypatch):
    go_on, pages = threading.Event(), Backlog.pages

    def stalling(backlog):
        for number, page in enumerate(pages(backlog)):
            if number == 4:
                go_on.wait(PATIENCE)
            yield page

    monkeypatch.setattr(paging, "PAGE_CHARACTERS", 3000)
    monkeypatch.setattr(Backlog, "pages", stalling)
    with Network(tmp_path) as network:
        desk, laptop = network.machine("desk"), network.machine("laptop")
        network.callback(go_on.set)
        work = desk.transcript("orders")
        for turn in range(TURNS):
            work.prompt(f"quokka {turn}").reply("Done.")
        work.save()
        pair(desk.serve(), laptop)
        desk.devices.share_all("laptop", copy=True)

        def held():
            begun = (shelf_of(laptop, desk).path / "archive.db").exists()
            return begun and len(rows_in_copy(laptop, desk, "SELECT id FROM records"))

        pull = laptop.spawn("pull")
        eventually(held)
        pull.kill()
        pull.wait()
        go_on.set()
        before = held()
        with memory_of(laptop) as memory, cut_off():
            answer = memory.search("quokka", limit=100)
        assert len(answer.hits) == before < TURNS and "unfinished" in answer.devices[1].note

        (device,) = laptop.json("pull")["devices"]
        assert (device["received"], device["finished"]) == (TURNS - before, True)
        desk.stop()
        assert "desk: unreachable (no node answers" in laptop.run("pull").stdout
        answer = laptop.json("search", "quokka", "--limit", 100)
        assert sorted(hit["title"] for hit in answer["hits"]) == sorted(
            f"quokka {turn}" for turn in range(TURNS)
        )
        assert answer["devices"][1]["state"] == "cached"
        assert answer["devices"][1]["as_of"] == device["as_of"]
        shown = laptop.run("show", answer["hits"][0]["ref"])
        assert "quokka" in shown.stdout and "desk: cached as of" in shown.stderr
