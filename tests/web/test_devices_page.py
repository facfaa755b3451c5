import html
import re
import shutil
from unittest import mock

from memspace.client.api.pairing import CheckedDevice
from memspace.node.mesh.transports.direct import Channel

HOSTILE = "<img src=x onerror=alert(1)>"


def words(page):
    assert page.status_code == 200, page.text
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page.text)).split())


def test_a_lone_device_is_told_how_to_pair_and_stays_without_a_key(web, memory):
    assert "memspace pair --mine" in words(web(memory).get("/devices"))
    assert memory.home.stands_alone


def test_the_group_is_drawn_without_a_call_and_then_called(web, group, tmp_path):
    memory, store = group.laptop.memory, tmp_path / "store"
    client = web(memory)
    with mock.patch.object(Channel, "call") as call:
        page = words(client.get("/devices"))
    assert not call.called and page.count("not called yet") == 2
    assert "Copy here from just now" in page and "Reads here 1 of 1 workspace" in page
    assert "laptop on one machine only" in page and "attic on one" not in page

    with mock.patch.object(CheckedDevice, "remarks", return_value=[HOSTILE]):
        reply = client.post("/devices", data={"ask": "devices"})
    page = words(reply)
    assert "desk mine live" in page and "Route direct" in page
    assert "attic mine its copy answers" in page
    assert HOSTILE in page and HOSTILE not in reply.text

    memory.devices.remove("attic", keep=True)
    memory.devices.store.set(str(store))
    made = memory.tokens.create("ci", read="shop")
    page = words(client.get("/devices"))
    assert "attic removed its copy answers" in page and "attic on one machine only" in page
    assert "ci active Reads shop. Until" in page and str(store) in page and made.token not in page
    assert "quokka basket" in client.get("/privacy/seen?by=ci").text

    question = client.get("/privacy/forget?target=attic/photos")
    assert "this device's copy of attic" in words(question)
    shown = re.search(r'name="shown" value="(\w+)"', question.text)[1]
    agreed = {"target": "attic/photos", "shown": shown}
    assert "Erased 1 record" in words(client.post("/privacy/forget", data=agreed))
    assert not memory.search("pictures").hits

    shutil.rmtree(store)
    problem = memory.devices.store.check().problem
    assert problem.split("`")[0] in words(client.post("/devices", data={"ask": "store"}))


def test_a_sleeping_device_is_filled_in_afterwards(visit, axe, group):
    page = visit(group.laptop.memory, "devices")
    page.locator(".device", has_text="attic").get_by_text("its copy answers").wait_for()
    assert page.locator(".device", has_text="desk").locator(".state").inner_text() == "live"
    assert axe(page) == []
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    assert axe(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
