import socket
import stat
from pathlib import Path
from queue import Queue
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from memspace.client.web.server import Server, opened_in_browser
from memspace.origin.errors import MemspaceError
from support.claude import Transcript

OWN = "http://127.0.0.1:8400"


@pytest.fixture
def client(web, memory, home):
    Transcript(home).prompt("quokka plans").reply("Noted.").save()
    memory.sync()
    client = web(memory)
    del client.headers["Origin"]
    return client


def test_a_wrong_token_host_or_origin_gets_nothing(client):
    refused = [
        client.get(OWN + path)
        for path in ("/", "/results", "/toke/", "/tokens/", "/é/", "//token/", "/static/style.css")
    ]
    for headers in (
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example:8400"},
        {"Host": "localhost@evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:8401"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ):
        refused += [client.get("/", headers=headers)]
        refused += [client.post("/sync", headers={"Origin": OWN} | headers)]
    refused += [client.post("/sync"), client.put("/sync", headers={"Origin": OWN})]
    assert {(reply.status_code, reply.text) for reply in refused} == {(403, refused[0].text)}
    assert "quokka" not in refused[0].text and "token" not in refused[0].text

    assert client.post("/sync", headers={"Origin": OWN}).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in ({}, link, {"Host": "localhost:9000"}):
        assert "quokka" in client.get("/", headers=headers).text


def test_answers_have_the_policy_and_a_fault_quotes_nothing(client, memory, monkeypatch, caplog):
    def broken(*_, **__):
        raise ValueError("quokka plans")

    monkeypatch.setattr(memory, "search", broken)
    paths = {
        "/": 200,
        "/static/page.js": 200,
        "/no": 404,
        "/static/%2e%2e/app.py": 404,
        "/?q=a": 500,
    }
    for path, status in paths.items():
        reply = client.get(path)
        assert reply.status_code == status
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert reply.headers["Cache-Control"] == "no-store"
        assert reply.headers["Referrer-Policy"] == "same-origin"
        assert "Set-Cookie" not in reply.headers
    assert "ValueError at" in reply.text and "quokka" not in reply.text + caplog.text


def test_a_port_in_use_is_explained(memory):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(MemspaceError, match=f"Port {port} .* in use.* --port"):
            Server(memory, port)


def test_the_browser_is_given_a_private_file_and_not_the_token(monkeypatch):
    given = Queue()
    monkeypatch.setenv("BROWSER", "unused")
    monkeypatch.setattr("webbrowser.open", given.put)
    with opened_in_browser(f"{OWN}/the-key/"):
        argument = given.get(timeout=20)
        page = Path(url2pathname(urlsplit(argument).path))
        assert "the-key" not in argument and f"{OWN}/the-key/" in page.read_text()
        assert stat.S_IMODE(page.parent.stat().st_mode) == 0o700
    assert not page.exists()
