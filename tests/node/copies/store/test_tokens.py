import os
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from msgspec.structs import replace

from memspace.node.copies.store import runs
from memspace.node.copies.store.heads import Folder, Head, Notice, open_head, seal_head, vouch_for
from memspace.node.copies.store.token_text import parse_token
from memspace.node.mesh.calls.mount import Mounts
from memspace.node.mesh.devices import certificates
from memspace.node.mesh.devices.sealing import Unusable, public_sealing_key
from memspace.origin.errors import BadInput, MemspaceError, Refused
from memspace.privacy.redactor import Redactor
from support.claude import Transcript
from support.copies import files_holding
from support.nodes import soon
from support.store import counting_requests, join
from support.tokens import LATELY, TokenMachine, check_out, readable_with

SESSION = "11111111-1111-4111-8111-111111111111"


@pytest.fixture
def store(tmp_path):
    (folder := tmp_path / "store").mkdir()
    return folder


@pytest.fixture
def desk(network, store):
    desk = network.machine("desk")
    desk.transcript("orders").prompt("quokka build").save()
    desk.transcript("payroll").prompt("quokka salaries").save()
    desk.sync()
    with desk.here():
        desk.devices.store.set(str(store))
    return desk


@pytest.fixture
def token(desk):
    with desk.here():
        return desk.memory.tokens.create("ci", read="orders").token


@pytest.fixture
def host(network, tmp_path, token):
    numbers = count()

    def make(*prompts, token=token, session=None):
        """One that has pushed these prompts, if there are any."""
        made = network.enter_context(closing(TokenMachine(tmp_path / f"{next(numbers)}", token)))
        if prompts:
            made.session = made.transcript("orders", session)
            for prompt in prompts:
                made.session.prompt(prompt)
            made.session.save()
            made.push()
        return made

    return make


def found(machine, query="", **options):
    return {hit.title: hit.ref for hit in machine.memory.search(query, limit=50, **options).hits}


def pulled(machine):
    with machine.here():
        machine.memory.pull()


def problem(machine):
    return "".join(machine.memory.pull().store.problems()) or None


def of_ci(machine):
    pulled(machine)
    return {title: ref for title, ref in found(machine).items() if ref.device == "ci"}


def push(machine):
    with machine.here():
        machine.memory.push()


def runs_in(store, desk, token):
    folder = Folder(desk.devices.fingerprint, parse_token(token).identity.fingerprint)
    return sorted((store / folder.path).glob("*"))


def test_a_host_reads_what_its_token_names_and_nothing_else(host, token, store, desk):
    host("axolotl run")
    (reader := host()).pull()
    assert list(found(reader)) == ["quokka build"]
    seen = readable_with(token, store)
    assert b"quokka build" in seen
    assert not [word for word in (b"salaries", b"payroll", b"axolotl") if word in seen]


def test_no_file_holds_the_token_and_the_redactor_masks_it(host, token, desk, store):
    run = host(f"use {token} here")
    shutil.rmtree(run.folder)
    assert token[-30:] not in Redactor().redact(f"got {token}") + next(iter(of_ci(desk)))
    assert not files_holding(desk, token[-30:]) and token[-30:] not in repr(parse_token(token))


def test_runs_fold_into_one_copy_that_outlives_them(host, desk, store, token):
    host("first run"), host("second run")
    refs = of_ci(desk)
    assert {ref.origin for ref in refs.values()} == {"ci/orders"} and len(refs) == 2
    for folder in runs_in(store, desk, token):
        shutil.rmtree(folder)
    assert of_ci(desk) == refs


def test_refs_do_not_collide_between_runs(host, desk):
    host("first run", "its end", session=SESSION)
    before = of_ci(desk)
    host("second run", "another end", session=SESSION)
    refs = of_ci(desk)
    assert len(set(refs.values())) == 4 and before.items() <= refs.items()
    for title, ref in refs.items():
        assert desk.memory.show(ref).records[0].title == title


def test_what_two_runs_share_is_held_once_until_both_take_it_back(host, desk):
    one = host("shared start", "one's end", session=SESSION)
    other = host("shared start", "other's end", session=SESSION)
    pulled(desk)
    hits = desk.memory.search(origins="ci").hits
    assert sorted(hit.title for hit in hits) == ["one's end", "other's end", "shared start"]
    for run, left in ((one, {"shared start", "other's end"}), (other, set())):
        run.memory.privacy.forget("orders")
        run.push()
        assert set(of_ci(desk)) == left
    assert not files_holding(desk, "shared start")


def test_a_run_that_pushes_again_adds_and_erases_only_its_own(host, desk):
    run, _ = host("axolotl one", "wombat two"), host("other run")
    pulled(desk)
    run.memory.privacy.forget(str(found(run, "wombat")["wombat two"]))
    run.session.prompt("numbat three").save()
    run.push()
    assert set(of_ci(desk)) == {"axolotl one", "numbat three", "other run"}
    assert not files_holding(desk, "wombat")


def test_forgetting_lasts_when_the_record_is_sent_again(host, desk):
    host("kept", "wombat", session=SESSION)
    desk.memory.privacy.forget(str(of_ci(desk)["wombat"]))
    host("kept", "wombat", "later", session=SESSION)
    assert set(of_ci(desk)) == {"kept", "later"} and not files_holding(desk, "wombat")


def test_a_copied_home_is_another_run(host, desk):
    run, clone = host("cached start"), host()
    run.close_files()
    shutil.copytree(run.home.path, clone.home.path)
    for each, prompt in ((run, "of the first"), (clone, "of the clone")):
        each.transcript("orders").prompt(prompt).save()
        each.push()
    assert set(of_ci(desk)) == {"cached start", "of the first", "of the clone"}


def test_an_old_head_brings_back_no_erased_record(host, desk, store, token, tmp_path):
    run = host("kept", "wombat")
    (folder,) = runs_in(store, desk, token)
    old = shutil.copytree(folder, tmp_path / "old")
    run.memory.privacy.forget(str(found(run, "wombat")["wombat"]))
    run.push()
    pulled(desk)
    shutil.copytree(old, folder, dirs_exist_ok=True)
    shutil.copytree(old, folder.with_name("0" * 32))
    assert set(of_ci(desk)) == {"kept"} and "older than" in problem(desk)


def test_a_head_that_another_key_signed_changes_nothing(host, desk, store, token):
    host("forged")
    (path,), reader = runs_in(store, desk, token), desk.state.identity
    folder = Folder(reader.fingerprint, path.parent.name, path.name)
    head = open_head((path / "head").read_bytes(), reader, folder)
    forged = seal_head(head, certificates.new_identity(), public_sealing_key(reader))
    (path / "head").write_bytes(forged)
    assert not of_ci(desk) and "did not sign" in problem(desk)


def test_a_holder_of_the_token_cannot_take_back_another_runs_records(host, desk, store, token):
    host("stays")
    (path,), reader, key = runs_in(store, desk, token), desk.state.identity, parse_token(token)
    folder = Folder(reader.fingerprint, path.parent.name, path.name)
    head = open_head((path / "head").read_bytes(), reader, folder)
    assert of_ci(desk)
    emptied = replace(head, counter=head.counter + 1, recordings=[])
    (path / "head").write_bytes(seal_head(emptied, key.identity, public_sealing_key(reader)))
    assert set(of_ci(desk)) == {"stays"} and "did not sign" in problem(desk)


def test_a_run_that_the_token_has_not_vouched_for_is_refused(desk, token):
    reader, stranger, own = desk.state.identity, certificates.new_identity(), parse_token(token)
    folder = Folder(reader.fingerprint, own.identity.fingerprint, stranger.fingerprint[:32])

    def opened(voucher):
        notice, now = Notice(voucher=voucher), datetime.now(UTC)
        head = Head(folder=folder, counter=1, as_of=now, recordings=[], notice=notice)
        return open_head(seal_head(head, stranger, public_sealing_key(reader)), reader, folder)

    assert opened(vouch_for(folder, own.identity))
    elsewhere = vouch_for(folder._replace(run="0" * 32), own.identity)
    for voucher in (None, vouch_for(folder, stranger), elsewhere):
        with pytest.raises(Unusable):
            opened(voucher)


def test_a_half_synced_run_is_read_once_it_is_whole(host, desk, store, token):
    host("late")
    (folder,) = runs_in(store, desk, token)
    (path,) = (each for each in folder.iterdir() if each.name != "head")
    data = path.read_bytes()
    path.write_bytes(data[:50])
    assert not of_ci(desk) and "half synced" in problem(desk)
    path.write_bytes(data)
    assert set(of_ci(desk)) == {"late"} and problem(desk) is None


def test_what_is_written_after_the_expiry_is_refused(host, desk, store, token):
    host("too late")
    (folder,), late = runs_in(store, desk, token), time.time() + 31 * 86400
    os.utime(folder / "head", (late, late))
    assert not of_ci(desk) and "expired" in problem(desk)


def test_a_runs_bytes_are_capped_and_so_are_a_tokens(host, desk, monkeypatch):
    host("large")
    with monkeypatch.context() as patch:
        patch.setattr(runs, "MOST_RUN_BYTES", 100)
        assert not of_ci(desk) and "over the limit" in problem(desk)
    host("waits")
    with monkeypatch.context() as patch:
        patch.setattr(runs, "MOST_COPY_BYTES", 100)
        assert not of_ci(desk) and "wait in the store" in problem(desk)
    assert set(of_ci(desk)) == {"waits"}


def test_a_quiet_run_leaves_the_store_and_may_go_on(host, desk, store, token, monkeypatch):
    run = host("before")
    assert of_ci(desk) and of_ci(desk) and runs_in(store, desk, token)
    with monkeypatch.context() as patch:
        patch.setattr(runs, "QUIET", timedelta(0))
        assert set(of_ci(desk)) == {"before"} and not runs_in(store, desk, token)
    run.session.prompt("after").save()
    run.push()
    assert set(of_ci(desk)) == {"before", "after"}


def test_an_idle_pull_makes_no_request_for_a_run(host, desk):
    def requests():
        pulled(desk)
        with counting_requests() as made:
            pulled(desk)
        return made

    host("one")
    with_one = requests()
    host("two"), host("three")
    assert requests() == with_one and with_one["list"]


def test_a_private_workspace_is_not_named_and_leaves_the_store(host, desk, token, store):
    (reader := host()).pull()
    desk.memory.privacy.set_private("orders")
    with pytest.raises(MemspaceError, match="private"):
        desk.memory.tokens.create("other", read="orders")
    reader.pull()
    assert b"quokka" not in readable_with(token, store) and not files_holding(reader, "quokka")
    assert [each.name for each in desk.memory.tokens.all()] == ["ci"]


def test_a_project_made_private_elsewhere_leaves_the_store_at_a_pull(network, desk, token, store):
    laptop = network.machine("laptop")
    for machine in (desk, laptop):
        check_out(machine, "shop", "https://example.com/acme/shop.git")
        machine.transcript("shop").prompt("wombat").save()
        machine.sync()
    join(desk, laptop)
    laptop.devices.store.set(str(store))
    token = desk.memory.tokens.create("other", read="shop").token
    laptop.memory.privacy.set_private("shop")
    push(laptop)
    assert b"wombat" in readable_with(token, store)
    assert problem(desk) is None and b"wombat" not in readable_with(token, store)


def test_an_expired_token_reads_nothing_on_its_host_or_in_the_store(host, desk, store):
    end = datetime.now(UTC) + timedelta(seconds=8)
    token = desk.memory.tokens.create("brief", read="payroll", expires=end).token
    (run := host(token=token)).pull()
    assert found(run) and b"salaries" in readable_with(token, store)
    time.sleep(max(0, end.timestamp() - time.time()))
    assert not found(run)
    push(desk)
    seen = readable_with(token, store)
    assert b"salaries" not in seen and b"desk" not in seen


@pytest.mark.parametrize("keep", [True, False])
def test_any_member_revokes_it(network, host, desk, store, token, keep):
    laptop = network.machine("laptop")
    join(desk, laptop)
    laptop.devices.store.set(str(store))
    push(desk)
    run = host("wombat")
    run.pull()
    assert of_ci(desk) == of_ci(laptop) != {}
    laptop.memory.devices.remove("ci", keep=keep)
    assert b"quokka" not in readable_with(token, store)
    for command in (run.push, run.pull):
        with pytest.raises(MemspaceError, match="revoked"):
            command()
    assert not files_holding(run, "quokka")
    assert bool(of_ci(desk)) == bool(of_ci(laptop)) == bool(files_holding(desk, "wombat")) == keep
    push(desk)
    assert b"quokka" not in readable_with(token, store) and not runs_in(store, desk, token)
    assert [each.state for each in desk.memory.tokens.all()] == ["revoked"] * keep


def test_a_host_stops_writing_to_a_creator_that_was_removed(network, host, desk, store, token):
    laptop = network.machine("laptop")
    join(desk, laptop)
    laptop.devices.store.set(str(store))
    push(desk)
    pulled(laptop)
    assert laptop.devices.mine.would_remove("desk").tokens == ["ci"]
    laptop.memory.devices.remove("desk")
    assert not host("wombat").pull().devices and b"quokka" not in readable_with(token, store)
    assert set(of_ci(laptop)) == {"wombat"} and not runs_in(store, desk, token)


def test_a_relay_only_hub_gets_no_run_and_makes_no_token(network, host, desk, store, token):
    hub = network.machine("hub")
    join(desk, hub)
    hub.devices.store.set(str(store))
    host("before")
    assert of_ci(hub)
    hub.devices.hub.turn_on(relay_only=True)
    push(hub), push(desk)
    run = host("wombat")
    assert [each.name for each in run.push().devices] == ["desk"]
    assert not of_ci(hub) and not files_holding(hub, "before")
    with pytest.raises(MemspaceError, match="relay-only"):
        hub.memory.tokens.create("other")


def test_a_host_sends_nothing_of_a_project_that_is_private(host, desk):
    desk.memory.privacy.set_private("payroll")
    run = host("public run")
    run.transcript("payroll").prompt("wombat").save()
    assert "1 workspace" in run.push().note and set(of_ci(desk)) == {"public run"}


def test_a_host_tells_of_mixed_history_that_it_holds_back(host, desk):
    desk.memory.privacy.set_private("payroll")
    run = host()
    run.transcript("payroll").prompt("wombat").save()
    Transcript(run.folder, SESSION, run.folder, start=LATELY).prompt("numbat at home").save()
    assert "2 workspaces" in run.push().note and not of_ci(desk)


def test_a_pull_that_is_cut_short_loses_and_doubles_nothing(host, desk, monkeypatch):
    host("one", "two"), host("three", "four")
    real, calls = runs.Fold._store, count()

    def dying(*arguments):
        if next(calls) == 3:
            raise KeyboardInterrupt
        real(*arguments)

    monkeypatch.setattr(runs.Fold, "_store", dying)
    with pytest.raises(KeyboardInterrupt):
        pulled(desk)
    assert set(found(desk, origins="ci")) == {"one", "two"}
    pulled(desk)
    assert len(desk.memory.search(origins="ci").hits) == 4


def test_a_workspace_that_gains_a_remote_moves_with_its_records(host, desk):
    run, remote = host("before"), "example.com/acme/shop"
    pulled(desk)
    run.history.db.run("UPDATE workspaces SET remote = ?", (remote,))
    run.session.prompt("after").save()
    run.push()
    assert len(refs := of_ci(desk)) == 2 and len({ref.origin for ref in refs.values()}) == 1
    assert [each.project for each in desk.mount("ci").known] == [remote]


def test_a_tokens_key_cannot_dial(network, desk, token):
    thief = network.machine("thief")
    thief.state.sign_as(parse_token(token).identity)
    peer = thief.state.befriend(certificates.accept(desk.state.identity.certificate.encode()), "d")
    thief.state.peers.add_address(peer, desk.serve().address)
    with closing(Mounts(thief.state, Redactor)) as mounts, pytest.raises(Refused):
        mounts.live()[0].peek(soon())


def test_a_device_refuses_a_token(desk, token, store, monkeypatch):
    before = readable_with(token, store), desk.state.database.rows("SELECT * FROM peers")
    monkeypatch.setenv("MEMSPACE_TOKEN", token)
    for command in (desk.memory.push, desk.memory.pull):
        with pytest.raises(BadInput, match="Unset MEMSPACE_TOKEN"):
            command()
    assert before == (readable_with(token, store), desk.state.database.rows("SELECT * FROM peers"))


def test_a_machine_with_older_history_sends_it_only_when_told_to(host, desk, store, token):
    lived_on = host()
    lived_on.transcript("diary", start=datetime(2020, 1, 1, tzinfo=UTC)).prompt("wombat").save()
    lived_on.transcript("orders").prompt("numbat").save()
    lived_on.pull()
    with pytest.raises(MemspaceError, match="push --older"):
        lived_on.push()
    assert not runs_in(store, desk, token)
    lived_on.push(older=True)
    assert set(of_ci(desk)) == {"wombat", "numbat"}
    lived_on.variables["MEMSPACE_TOKEN"] = desk.memory.tokens.create("renewed").token
    assert lived_on.push().devices[0].records == 2


@pytest.mark.parametrize("moves", [True, False])
def test_a_store_that_is_left_serves_no_host(host, desk, store, token, tmp_path, moves):
    run = host("waiting")
    desk.devices.store.set(str(tmp_path / "other")) if moves else desk.devices.store.turn_off()
    assert b"quokka" not in readable_with(token, store) and found(desk, "waiting")
    with pytest.raises(MemspaceError, match="another store"):
        run.push()
    desk.devices.store.set(str(store))
    push(desk)
    run.pull()
    assert found(run, "quokka")


def test_a_host_is_not_told_to_set_a_store(host, store):
    (store / "v1/memspace.txt").unlink()
    assert "Check that this host" in host().pull().store.problem
    shutil.rmtree(store)
    with pytest.raises(MemspaceError, match=r"Mount it at that path\.$"):
        host().push()


def test_a_home_that_changes_tokens_loses_what_the_first_read(host, desk):
    (run := host()).pull()
    run.variables["MEMSPACE_TOKEN"] = desk.memory.tokens.create("other", read="payroll").token
    run.pull()
    assert list(found(run)) == ["quokka salaries"] and not files_holding(run, "quokka build")


def test_a_bad_token_is_explained_and_not_quoted(host, token):
    expired = replace(parse_token(token), expires=datetime(2020, 1, 1, tzinfo=UTC)).text()
    mistyped = token[:20] + ("a" if token[20] != "a" else "b") + token[21:]
    cases = {
        token[:-9]: "cut short",
        mistyped: "mistyped",
        token[3:]: "no memspace",
        expired: "expired",
    }
    run = host()
    for text, cause in cases.items():
        run.variables["MEMSPACE_TOKEN"] = text
        with pytest.raises(BadInput, match=cause) as caught:
            run.push()
        assert text[24:40] not in str(caught.value)
    assert parse_token(f'"{token[:70]}\n{token[70:]}"\n') == parse_token(token)
