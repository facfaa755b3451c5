"""A copy ends up as its owner is, whatever is rolled back, and a change costs only itself."""

from unittest import mock

import pytest

from memspace.node.mesh.calls.mount import Mount
from memspace.node.mesh.wire.requests import ChangesRequest
from support.copies import cached, files_holding, memory_of, rows_in_copy, shelf_of
from support.fake_secrets import password
from support.nodes import soon

BOTH = ["quokka build", "quokka salaries"]


def pulled(memory):
    (device,) = memory.pull().devices
    assert device.finished and device.state == "live", device
    return device.received, device.dropped


def work(desk, *prompts):
    session = desk.transcript("orders")
    for prompt in prompts:
        session.prompt(prompt).reply("Done.")
    path = session.save()
    desk.sync()
    return path


def forget(desk, word):
    with desk.here(), memory_of(desk) as owner:
        owner.privacy.forget(owner.search(word).hits[0].ref)


def cleanings(laptop, desk):
    return rows_in_copy(laptop, desk, "SELECT scrubs FROM counters")


@pytest.mark.parametrize("later", [0, 3, 8])
def test_an_owner_that_is_rolled_back_starts_over_what_differs(desk, laptop, later):
    pulled(laptop.memory)
    saved = desk.save_disk()
    laptop.close_files()
    assert pulled(laptop.memory) == (0, 0)
    lost = work(desk, "lost 0", "lost 1", "lost 2")
    pulled(laptop.memory)
    digest = laptop.devices._open()[1].live()[0].peek(soon()).digest
    lost.unlink()
    desk.boot_from(saved)
    laptop.close_files()
    titles = [f"later {number}" for number in range(later)]
    if titles:
        work(desk, *titles)
    assert laptop.devices._open()[1].live()[0].peek(soon()).digest != digest
    assert pulled(laptop.memory) == (later + 1, 4)
    assert cached(laptop.memory) == titles + BOTH


def test_a_search_hears_of_an_erasure_that_reuses_a_change_number(desk, laptop):
    work(desk, "first narwhal", "second pangolin")
    saved = desk.save_disk()
    forget(desk, "narwhal")
    pulled(laptop.memory)
    desk.boot_from(saved)
    laptop.close_files()
    forget(desk, "pangolin")
    laptop.memory.search("quokka")
    assert not files_holding(laptop, "pangolin")
    pulled(laptop.memory)
    assert cached(laptop.memory) == ["first narwhal", *BOTH]


def test_a_reader_that_is_rolled_back_catches_up(desk, laptop):
    pulled(laptop.memory)
    saved = laptop.save_disk()
    work(desk, "later")
    forget(desk, "wombat")
    pulled(laptop.memory)
    laptop.boot_from(saved)
    assert pulled(laptop.memory) == (1, 1)
    assert cached(laptop.memory) == ["later", "quokka build"]


def test_a_first_offer_tells_nothing_of_other_workspaces(desk, laptop):
    desk.devices.unshare("laptop", ["orders"])
    mount = laptop.devices._open()[1].live()[0]
    before = list(mount.changes(ChangesRequest(), soon()))
    work(desk, "elsewhere")
    forget(desk, "axolotl")
    assert list(mount.changes(ChangesRequest(), soon())) == before


def test_a_turn_that_first_works_in_another_workspace_travels_alone(desk, laptop, memory):
    pulled(memory)
    crossing = desk.transcript("orders").prompt("crossing")
    crossing.edit(desk.folder / "code/payroll/pay.py", "narwhal", "b").save()
    desk.sync()
    assert pulled(memory) == (1, 0)
    work(desk, "later")
    for _ in range(2):
        desk.devices.unshare("laptop", ["payroll"])
        assert pulled(memory)[1] == 2
        assert cached(memory) == ["later", "quokka build"] and not files_holding(laptop, "narwhal")
        desk.devices.share("laptop", ["payroll"], copy=True)
        memory.search("quokka")  # which takes the offer alone
        pulled(memory)
        assert cached(memory) == ["crossing", "later", *BOTH]


def test_unchanged_workspaces_are_named_neither_in_the_request_nor_in_the_offer(desk, memory):
    pulled(memory)
    work(desk, "later")
    named, changes = [], Mount.changes

    def noting(mount, request, deadline):
        named.extend(request.places)
        for page in changes(mount, request, deadline):
            named.extend(each.name for each in (page.offer.loans if page.offer else ()))
            yield page

    with mock.patch.object(Mount, "changes", noting):
        assert (pulled(memory), pulled(memory)) == ((1, 0), (0, 0))
    assert named == ["orders"] and cached(memory) == ["later", *BOTH]


def test_a_lease_without_a_summary_resends_nothing(desk, laptop, memory):
    pulled(memory)
    work(desk, "later")
    pulled(memory)
    folder = shelf_of(laptop, desk)
    lease = folder.lease()
    lease.summary = None
    folder.write_lease(lease)
    assert pulled(memory) == (0, 0)


def test_a_new_title_costs_no_cleaning_until_a_new_secret_is_found(desk, laptop, memory):
    word = password().lower()
    session = desk.transcript("orders").prompt("first").title(f"about {word}")
    session.save()
    desk.sync()
    pulled(memory)
    before = cleanings(laptop, desk)
    session.title("pangolin").reply("It grows.").save()
    desk.sync()
    assert pulled(memory) == (1, 0) and cleanings(laptop, desk) == before
    assert cached(memory, "pangolin") and not cached(memory, word)
    session.prompt("export it").command(f"export DB_PASSWORD={word}").save()
    desk.sync()
    pulled(memory)
    assert not files_holding(laptop, word)
