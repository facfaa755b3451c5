"""The pieces of the browser that need no screen."""

import threading
from queue import SimpleQueue

from hypothesis import given
from hypothesis import strategies as st

from memspace.client.browser import transcript
from memspace.client.browser.blocks import Viewport, blocks_of
from memspace.client.browser.jobs import Jobs
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref
from support.claude import Transcript


def record_of(*parts):
    ref = Ref.parse("desk/orders:claude/k3f9a2xq7m/1")
    return Record(ref=ref, identity="", source="claude", session_id="", parts=list(parts))


def test_only_a_queues_latest_job_is_run_and_reported():
    deliveries, reported, ran = SimpleQueue(), [], []
    started, release = threading.Event(), threading.Event()
    jobs = Jobs(deliveries.put, reported.append)
    jobs.run("queue", lambda: started.set() or release.wait(), reported.append)
    started.wait()
    for name in ("skipped", "latest"):
        jobs.run("queue", lambda name=name: ran.append(name) or name, reported.append)
    release.set()
    deliveries.get()()
    assert ran == reported == ["latest"] and not jobs.busy and jobs.stop(10)


def test_stopping_does_not_wait_for_a_stuck_job():
    started, release = threading.Event(), threading.Event()
    jobs = Jobs(print, print)
    jobs.run("queue", lambda: started.set() or release.wait(), print)
    started.wait()
    assert not jobs.stop(0)
    release.set()
    assert jobs.stop(10)


@given(st.lists(st.tuples(st.sampled_from(["a", " ", "b c\n"]), st.integers(0, 6000)), max_size=5))
def test_an_unfolded_part_is_cut_into_small_blocks_that_lose_nothing(runs):
    text = "".join(piece * times for piece, times in runs)
    _, *blocks = blocks_of(record_of(Part("output", text)), {(1, 1)})
    assert "".join(text[block.start : block.end] for block in blocks) == text
    assert max(block.end - block.start for block in blocks) <= 4000


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(3, 20))
def test_stepping_shows_every_line_with_the_cursor_in_sight(heights, screen):
    view = Viewport(lambda block: heights[block.part])
    view.replace(list(blocks_of(record_of(*[Part("reply", "")] * (len(heights) - 1)), set())))
    view.height = screen
    for direction, end in ((1, len(heights) - 1), (-1, 0)):
        seen = set(view.visible())
        for _ in range(sum(heights)):
            view.step(direction)
            seen |= set(view.visible())
            assert view.cursor in dict(view.visible())
        assert len(seen) == sum(heights) and view.cursor == end


def test_a_window_slides_over_every_record_once_despite_gaps(home, memory, monkeypatch):
    monkeypatch.setattr(transcript, "_MOST_RECORDS", 30)
    session = Transcript(home)
    for turn in range(70):
        session.prompt(f"step {turn}")
    session.save()
    memory.sync()
    ref = memory.sessions().sessions[0].ref
    memory.privacy.forget(ref.at(33))
    everything = [record.ref for record in memory.show(ref).records]
    held, seen = transcript.Window.around(memory, ref.at(3)), set()
    for more, slide in (("more_after", "later"), ("more_before", "earlier")):
        while getattr(held, more):
            held = getattr(held, slide)(memory)
            refs = [record.ref for record in held.records]
            assert refs == everything[everything.index(refs[0]) :][: len(refs)] and len(refs) <= 30
            seen.update(refs)
    assert seen == set(everything) and len(seen) == 69
