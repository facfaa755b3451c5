"""A store that fails or lies, killed pushes and pulls, live calls in between, and real S3."""

import os
import random
import shutil
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from itertools import count
from unittest import mock

import pytest
from msgspec.structs import replace

from memspace.client.api.store import MyStore
from memspace.node.copies import own_card
from memspace.node.copies.copy import CopyWriter
from memspace.node.copies.folder import CopyFolder
from memspace.node.copies.store import exchange, heads, recording, writing
from memspace.node.copies.store.backends import FolderStore
from memspace.node.copies.store.heads import Folder, Notice
from memspace.node.mesh.devices.certificates import new_identity
from memspace.node.mesh.devices.sealing import public_sealing_key
from memspace.node.service import daemon
from memspace.origin.errors import StillImporting
from support.copies import files_holding, shelf_of
from support.fake_secrets import github_token
from support.nodes import eventually
from support.store import counting_requests, folder_for, forget, held, join, s3_server, write

BOTH = ["quokka build", "wombat salaries"]


@pytest.fixture(autouse=True)
def no_following(monkeypatch):
    monkeypatch.setattr(daemon, "follow_peers", lambda *_: (60 for _ in count()))


@pytest.fixture(autouse=True)
def pushed_only_when_told(monkeypatch):
    """As if the store were down at each erasure, so that a test decides when it hears."""
    monkeypatch.setattr(MyStore, "take_back", lambda *_: None)


@contextmanager
def awake(machine, *callers):
    """Its node answers, and leaves the store alone."""
    with mock.patch.object(daemon, "visiting_store", lambda *_: nullcontext()):
        machine.serve()
    for caller in callers:
        caller.devices.add_address(machine.name, str(machine.address))
    yield
    machine.stop()


def cross(writer, reader):
    writer.memory.push()
    return reader.memory.pull()


def problems(machine):
    return " ".join(machine.memory.pull().store.problems())


def objects(folder):
    return {path for path in folder.iterdir() if path.name != "head"}


def put_back(saved, root):
    shutil.rmtree(root)
    shutil.copytree(saved, root)


def test_a_forged_or_misplaced_head_changes_nothing(desk, laptop, root):
    cross(desk, laptop)
    laptop.memory.push()
    me, folder = laptop.state.identity, Folder(*(m.devices.fingerprint for m in (laptop, desk)))
    real = heads.read_head(FolderStore(root), me, folder)
    emptied = replace(real, counter=real.counter + 10**9, recordings=[])
    for forged in (
        heads.seal_head(emptied, new_identity(), public_sealing_key(me)),
        heads.seal_head(emptied, me, public_sealing_key(me)),
        (folder_for(root, desk, laptop) / "head").read_bytes(),
        (root / folder.head).read_bytes()[:-1],
        b"",
    ):
        (root / folder.head).write_bytes(forged)
        assert problems(laptop) and held(laptop, desk) == BOTH
    assert desk.memory.push().devices[0].mended
    assert not problems(laptop) and held(laptop, desk) == BOTH


def test_a_store_that_is_rolled_back_undoes_no_erasure(desk, laptop, root, tmp_path):
    cross(desk, laptop)
    saved = shutil.copytree(root, tmp_path / "saved")
    forget(desk, "wombat")
    cross(desk, laptop)
    put_back(saved, root)
    assert "rolled back" in problems(laptop) and held(laptop, desk) == BOTH[:1]
    assert "rolled back" in " ".join(laptop.devices.store.check().problems())
    assert "rolled back" in desk.memory.push().devices[0].mended
    assert not problems(laptop) and held(laptop, desk) == BOTH[:1]


@pytest.mark.parametrize("heard_by", ["pull", "search"])
@pytest.mark.parametrize("everything", [False, True])
def test_an_unread_head_undoes_nothing_that_was_heard_live(desk, laptop, heard_by, everything):
    cross(desk, laptop)
    write(desk, "dingo", "payroll")
    desk.memory.push()
    desk.devices.unshare_all("laptop") if everything else desk.devices.unshare("laptop", "payroll")
    with awake(desk, laptop):
        laptop.memory.search("quokka") if heard_by == "search" else laptop.memory.pull()
    laptop.memory.pull()
    assert held(laptop, desk) == ([] if everything else BOTH[:1])
    desk.devices.share_all("laptop", copy=True, docs=True)
    desk.devices.share("laptop", "payroll", copy=True, docs=True)
    laptop.memory.push()
    cross(desk, laptop)
    assert held(laptop, desk) == ["dingo", *BOTH]


def test_a_copy_that_is_fed_both_ways_fetches_nothing_twice(desk, laptop):
    assert cross(desk, laptop).devices[0].received == 2
    write(desk, "live and pushed")
    desk.memory.push()
    with awake(desk, laptop):
        (pulled,) = laptop.memory.pull().devices
        assert (pulled.received, pulled.dropped, pulled.from_store) == (1, 0, False)
    write(desk, "in a new project", "fresh")
    (pulled,) = cross(desk, laptop).devices
    assert (pulled.received, pulled.dropped) == (1, 0)
    assert laptop.memory.search("project", origins="desk/fresh").hits
    with awake(desk, laptop):
        assert laptop.memory.pull().devices[0].received == 0


def test_half_synced_and_damaged_objects_mean_not_yet(desk, laptop, root):
    cross(desk, laptop)
    before = objects(folder := folder_for(root, laptop, desk))
    write(desk, "dingo")
    desk.memory.push()
    (new,) = objects(folder) - before
    (conflict := folder / "head (conflicted copy)").write_text("other")
    data = new.read_bytes()
    new.unlink()
    assert "has not all arrived" in problems(laptop) and held(laptop, desk) == BOTH
    new.write_bytes(data[::-1])
    assert "damaged" in problems(laptop) and held(laptop, desk) == BOTH
    laptop.memory.push()
    assert desk.memory.push().devices[0].mended
    assert not problems(laptop) and len(held(laptop, desk)) == 3 and conflict.exists()


def test_a_half_synced_base_tells_of_an_erasure_whose_increment_is_gone(desk, laptop, root):
    cross(desk, laptop)
    forget(desk, "wombat")
    for text in ("dingo", "numbat"):
        write(desk, text)
        desk.memory.push()
        for path in objects(folder_for(root, laptop, desk)):
            path.unlink()
    assert "has not all arrived" in problems(laptop) and not laptop.memory.search("wombat").hits
    cross(desk, laptop)
    assert held(laptop, desk) == ["dingo", "numbat", BOTH[0]]


def test_a_base_that_replaces_lost_objects_leaves_no_hole(desk, laptop, root):
    cross(desk, laptop)
    for text in ("missed", "next"):
        for path in objects(folder_for(root, laptop, desk)) if text == "next" else ():
            path.unlink()
        write(desk, text)
        desk.memory.push()
    assert not problems(laptop) and held(laptop, desk) == ["missed", "next", *BOTH]
    for path in objects(folder_for(root, laptop, desk)):
        path.unlink()
    assert cross(desk, laptop).devices[0].received == 0
    shelf_of(laptop, desk).delete()
    assert laptop.memory.pull().devices[0].received == 4


def test_an_edited_document_makes_a_new_base_only_daily(desk, laptop, root):
    desk.put("code/orders/plan.md", "# Plan\n\nFirst wording.\n")
    desk.run("index", "code/orders")
    cross(desk, laptop)
    before = objects(folder := folder_for(root, laptop, desk))
    desk.put("code/orders/plan.md", "# Other\n\nA numbat instead.\n")
    desk.run("index", "code/orders")
    cross(desk, laptop)
    assert before < objects(folder) and laptop.memory.search("numbat").hits
    with mock.patch.object(writing, "_DAY", timedelta()):
        assert cross(desk, laptop).devices[0].received == 0
    assert not before & objects(folder)


def test_no_reader_can_use_up_the_counter(desk, laptop):
    with mock.patch.object(exchange, "Notice", lambda **_: Notice(wants_above=2**62)):
        laptop.memory.push()
    assert cross(desk, laptop).devices[0].received == 2 and desk.state.store_counter < 2**50


@pytest.mark.parametrize("clock", ["right", "behind"])
def test_a_restored_writer_gets_past_its_lost_heads(desk, laptop, clock):
    cross(desk, laptop)
    saved = desk.save_disk()
    desk.memory.notes.save("lost", "after the snapshot")
    cross(desk, laptop)
    desk.boot_from(saved)
    write(desk, "dingo")
    with mock.patch("time.time_ns", return_value=0) if clock == "behind" else nullcontext():
        for _ in range(2 if clock == "behind" else 1):
            laptop.memory.push()
            cross(desk, laptop)
    assert held(laptop, desk) == ["dingo", *BOTH] and not problems(laptop)


def test_a_restored_writer_does_not_give_back_what_it_had_withdrawn(desk, laptop):
    cross(desk, laptop)
    saved = desk.save_disk()
    desk.devices.unshare("laptop", "payroll")
    cross(desk, laptop)
    laptop.memory.push()
    desk.boot_from(saved)
    cross(desk, laptop)
    assert not files_holding(laptop, "wombat")


def test_a_secret_that_is_masked_late_leaves_the_store(desk, laptop, root):
    secret = github_token()[4:]
    write(desk, f"try {secret} there")
    cross(desk, laptop)
    before = objects(folder_for(root, laptop, desk))
    assert files_holding(laptop, secret)
    write(desk, f"export API_KEY={secret}")
    cross(desk, laptop)
    assert not before & objects(folder_for(root, laptop, desk))
    assert not files_holding(laptop, secret)


def test_a_third_device_and_its_removal_travel_in_heads(network, desk, laptop, root):
    server = network.machine("server")
    write(server, "numbat")
    with mock.patch.object(daemon, "visiting_store", lambda *_: nullcontext()):
        join(desk, server)
    server.devices.store.set(root.as_uri())
    for machine in (desk, server):
        machine.memory.push()
    laptop.memory.pull()
    assert held(laptop, server) == ["numbat"]
    write(server, "last words")
    server.memory.push()
    desk.devices.remove("server", keep=True)
    laptop.memory.pull()
    assert held(laptop, server) == held(desk, server) == ["last words", "numbat"]
    assert not list(root.glob(f"v1/*/{server.devices.fingerprint}"))


def test_an_idle_group_writes_nothing_until_the_next_day(desk, laptop):
    for _ in range(3):
        cross(desk, laptop)
        cross(laptop, desk)
    ages, was = own_card.copies_held, shelf_of(laptop, desk).lease().as_of

    def later(state):
        return {key: as_of + timedelta(hours=1) for key, as_of in ages(state).items()}

    with mock.patch.object(own_card, "copies_held", later), counting_requests() as made:
        cross(laptop, desk)
        cross(desk, laptop)
    assert not made["put"] and shelf_of(laptop, desk).lease().as_of == was
    with mock.patch.object(writing, "_DAY", timedelta()), counting_requests() as made:
        cross(desk, laptop)
    assert made["put"] == 1 and shelf_of(laptop, desk).lease().as_of > was


def test_nothing_is_pushed_during_a_long_import(desk, laptop, root):
    with mock.patch("memspace.node.access.viewer.Viewer.require_text", side_effect=StillImporting):
        assert "importing" in desk.memory.push().devices[0].problem
    assert not folder_for(root, laptop, desk).exists()


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_converges_and_the_store_stays_small(desk, laptop, root, monkeypatch, seed):
    monkeypatch.setattr(writing, "MOST_IN_A_RUN", 3)
    chance, titles = random.Random(seed), ["a big one, with a title of its own"]
    desk.transcript("orders").prompt(titles[0]).reply(" ".join(map(str, range(3000)))).save()
    desk.sync()
    for number in range(24):
        if chance.random() < 0.12 and len(titles) > 1:
            forget(desk, titles.pop(chance.randrange(1, len(titles))))
        else:
            titles.append(f"word{number}x")
            write(desk, titles[-1], chance.choice(["orders", "payroll", "third"]))
        if chance.random() < 0.15:
            with awake(desk, laptop):
                laptop.memory.pull()
        if chance.random() < 0.85:
            desk.memory.push()
            if chance.random() < 0.4:
                assert not problems(laptop) and held(laptop, desk) == sorted(BOTH + titles)
    shelf_of(laptop, desk).delete()
    assert cross(desk, laptop) and held(laptop, desk) == sorted(BOTH + titles)
    (sent,) = writing.sent_in(desk.home.path / "store").values()
    (base,) = (each.size for each in sent.recordings if not each.start)
    assert sum(path.stat().st_size for path in objects(folder_for(root, laptop, desk))) < 2.5 * base


class Killed(BaseException):
    pass


@contextmanager
def killed_at(step, *points):
    """From that step on nothing is written, not even by handlers. Yields whether it came."""
    steps, came = count(), []

    def guarded(real):
        def call(*arguments, **options):
            if next(steps) >= step:
                came.append(True)
                raise Killed
            return real(*arguments, **options)

        return call

    patches = [mock.patch.object(at, name, guarded(getattr(at, name))) for at, name in points]
    for patch in patches:
        patch.start()
    try:
        with suppress(Killed):
            yield came
    finally:
        for patch in patches:
            patch.stop()


@pytest.mark.parametrize("side", ["push", "pull"])
def test_a_kill_at_any_step_loses_and_doubles_nothing(desk, laptop, root, monkeypatch, side):
    monkeypatch.setattr(recording, "MOST_SEALED", 700)
    points = [(os, "replace"), (FolderStore, "delete"), (CopyFolder, "trust")]
    points += [(CopyWriter, name) for name in ("accept", "store", "settle")]
    write(desk, "word0x")
    cross(desk, laptop)
    for step in range(60):
        forget(desk, f"word{step}x")
        write(desk, f"word{step + 1}x")
        if side == "pull":
            desk.memory.push()
        with killed_at(step, *points) as came:
            desk.memory.push() if side == "push" else laptop.memory.pull()
        assert not problems(laptop)
        assert cross(desk, laptop).devices[0].received <= 1
        assert held(laptop, desk) == [*BOTH, f"word{step + 1}x"]
        (sent,) = writing.sent_in(desk.home.path / "store").values()
        listed = {name for each in sent.recordings for name in each.objects}
        assert {path.name for path in objects(folder_for(root, laptop, desk))} == listed
        if not came:
            break
    assert 4 < step < 59


def test_nodes_exchange_through_s3_by_themselves(network, desk, tmp_path):
    laptop = network.machine("laptop")
    join(desk, laptop)

    def set_store(machine, url, variables):
        process = machine.spawn("store", "set", url, env=machine.environment | variables)
        return "".join(process.communicate(timeout=60)), process.returncode

    with s3_server(tmp_path / "s3") as keys:
        secret = keys["AWS_SECRET_ACCESS_KEY"]
        said, status = set_store(desk, "s3://bucket/a", keys | {"AWS_SECRET_ACCESS_KEY": "wrong"})
        assert status and "refuses these keys" in said
        assert "no bucket" in set_store(desk, "s3://other/a", keys)[0]
        for machine in (desk, laptop):
            assert set_store(machine, "s3://bucket/a", keys)[1] == 0
        desk.start()
        desk.memory.notes.save("late", "saved just before the stop")
        assert desk.stop() == 0
        laptop.start()
        eventually(lambda: (lease := shelf_of(laptop, desk).lease()) and lease.finished)
        laptop.stop()
        assert len(held(laptop, desk)) == 3
        forget(desk, "wombat")
        cross(desk, laptop)
        assert len(held(laptop, desk)) == 2 and not files_holding(laptop, "wombat")
        stored = b"".join(p.read_bytes() for p in tmp_path.glob("s3/data/**/*") if p.is_file())
        assert b"quokka" not in stored and b"orders" not in stored
        (kept,) = files_holding(desk, secret)
        assert kept.name == "settings.json" and not kept.stat().st_mode & 0o077
        assert secret not in desk.run("store", "show").stdout + desk.log.read_text()
        desk.devices.remove("laptop")
        assert "removed this device" in problems(laptop) and not held(laptop, desk)
    assert "Cannot reach" in desk.run("push", status=1).stderr
    desk.devices.store.turn_off()
    assert not files_holding(desk, secret)
