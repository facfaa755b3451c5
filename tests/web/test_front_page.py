import re
import threading
from html import unescape

from starlette.testclient import TestClient

from memspace.client.web.app import application
from memspace.client.web.syncing import Syncer
from support.claude import Transcript
from support.nodes import pair


def links(reply):
    return [unescape(link) for link in re.findall(r'href="/token/session/([^"]+)"', reply.text)]


def devices(reply):
    return {link.partition("/")[0] for link in links(reply)}


def test_this_device_answers_first_and_then_all_do(web, group):
    client = web(group.laptop.memory)
    for path in ("/", "/?q=quokka", "/results?q=quokka&first"):
        assert devices(reply := client.get(path)) == {"laptop"}
        assert "asking other devices" in reply.text
    for path in ("/results", "/results?q=quokka"):
        assert devices(reply := client.get(path)) == {"laptop", "desk", "attic"}
        assert re.search(r"<b>attic</b>\s+copy from", reply.text)
    assert devices(client.get("/?from=desk/*")) == set()
    assert devices(client.get("/results?from=desk/*")) == {"desk"}

    reply = client.get("/results?q=refused")
    [link] = links(reply)
    assert re.fullmatch(r"desk/orders:claude/\w+/1/p\d\?q=refused", link)
    assert "<mark>refused</mark>" in reply.text and 'class="mask"' in reply.text
    assert group.secret not in reply.text


def test_filters_narrow_and_bad_ones_are_explained(web, memory, home):
    Transcript(home, "a").prompt("postgres is down").command("psql", "refused", 2).save()
    Transcript(home, "b").prompt("tidy up").reply("Moved postgres.").save()
    client = web(memory)
    assert "No history yet" in client.get("/").text
    memory.sync()

    def found(query):
        return links(client.get(f"/?{query}"))

    assert len(found("q=postgres")) == 2
    assert found("q=postgres&kind=prompt") == found("q=postgres&status=failure") != []
    assert len(found("q=postgres&kind=prompt")) == len(found("limit=1")) == 1
    assert "Show more" in client.get("/?limit=1").text
    assert len(found("limit=x")) == len(found(f"limit={'9' * 5000}")) == 2
    assert "also looked for postgres" in client.get("/?q=postgers").text
    assert "Nothing here is starred" in client.get("/?starred=1").text
    memory.sets.star([memory.search("tidy").hits[0].ref])
    assert len(found("q=postgres&starred=1")) == 1
    assert "Nothing passes these filters" in client.get("/?source=codex").text
    assert "No hits" in client.get("/?q=zzzzqq").text
    for bad in ("since=whenever", "status=odd", "kind=odd", "from=nowhere"):
        assert "That could not be searched" in client.get(f"/?{bad}").text
    assert client.get("/sources").json() == ["claude"]


def test_a_sync_is_told_of_and_closing_during_one_loses_nothing(memory, home, monkeypatch):
    for number in range(3):
        Transcript(home, f"s{number}").prompt(f"quokka {number}").reply("Yes.").save()
    syncer, begun, freshen = Syncer(memory), threading.Event(), memory.freshen

    def once_closed(progress):
        begun.set()
        syncer._closed.wait(20)
        return freshen(progress)

    monkeypatch.setattr(memory, "freshen", once_closed)
    assert not syncer.sync()
    begun.wait(20)
    page = TestClient(application(memory, "token", syncer)).get("http://127.0.0.1/token/").text
    assert "Reading your history" in page and "No history yet" not in page
    syncer.close()
    assert syncer.has_ended(0) and syncer.problem is None
    memory.sync()
    assert len(memory.search("quokka").hits) == 3


def test_a_search_from_a_private_folder_stays_here(web, network):
    laptop, desk = network.machine("laptop"), network.machine("desk")
    folder = laptop.transcript("diary").prompt("dear journal").reply("Noted.")
    folder.save()
    desk.transcript("orders").prompt("the quokka build fails").reply("Mended.").save()
    laptop.sync()
    pair(desk.serve(), laptop, mine=True)
    with laptop.here():
        laptop.memory.privacy.set_private("diary")
        inside = web(laptop.memory.varied(cwd=folder.cwd))
        for path in ("/results?q=quokka", "/privacy/seen?q=quokka"):
            assert "build fails" not in inside.get(path).text
            assert "build fails" in web(laptop.memory).get(path).text
