import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from memspace.client import Memory
from memspace.client.publishing import draft, rendering
from memspace.client.publishing.review import review
from memspace.client.publishing.snapshot import Snapshot
from memspace.origin.answer import Excerpt
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.record import Part, Record, SessionSummary
from memspace.origin.ref import Ref
from memspace.privacy.redactor import Redactor
from support.claude import Transcript
from support.cli import run
from support.fake_secrets import github_token, random_text
from support.nodes import PATIENCE, pair

TOKEN = github_token()
REF = Ref.parse("desk/orders:claude/k3f9a2xq7m/1")
HOSTILE = [
    "<script>document.title='owned'</script>",
    "</pre></details></title></style><img src=x.png onerror=\"document.title='owned'\">",
    "![pixel](x.png) [link](javascript:void(0)) <!-- &lt; <iframe srcdoc=x>",
]
PAGE_TAGS = {"html", "head", "meta", "title", "style", "body", "h1", "h2", "article", "header"}
PAGE_TAGS |= {"section", "details", "summary", "div", "b", "p", "pre", "code", "mark", "span"}
PAGE_TAGS |= {"footer"}
formats = pytest.mark.parametrize("format", ["md", "html"])


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data

    def is_inert(self):
        allowed = {"class", "dir", "lang", "charset", "http-equiv", "content", "name"}
        return self.tags <= PAGE_TAGS and self.attributes <= allowed


def tell_story(transcript, home):
    transcript.prompt("Why does the deploy fail?")
    transcript.command(f"GITHUB_TOKEN={TOKEN} {home}/bin/deploy", "no route to 10.2.3.4", 1)
    transcript.tool("mcp__memspace__memory_search", {"query": "route"}, "a third device's words")
    transcript.add("user", message={"role": "user", "content": "injected words"}, isMeta=True)
    transcript.reply("Ask ana@example.org about 10.2.3.4.")
    transcript.prompt("Use the new host.").edit("app.py", "old_host", "new_host").save()


def archived(memory):
    memory.sync()
    return memory.sessions().sessions[0].ref


def snapshot_of(parts, **fields):
    record = Record(ref=REF, identity="a", source="claude", session_id="s", parts=parts, **fields)
    session = SessionSummary(ref=REF.at(), source="claude", session_id="s", title="")
    snapshot = Snapshot(Redactor())
    snapshot.add(REF.at(), Excerpt([record], session, []))
    return snapshot


@pytest.fixture
def memory():
    with Memory() as memory:
        yield memory


@pytest.fixture
def session(memory, home):
    tell_story(Transcript(home, cwd=home / "orders"), home)
    return archived(memory)


@pytest.fixture
def desk(network):
    desk = network.machine("desk")
    tell_story(desk.transcript("orders"), desk.folder)
    with desk.here(), Memory() as memory:
        desk.ref = archived(memory)
    return desk


@formats
def test_a_snapshot_follows_the_rules_for_a_peer(memory, session, home, format):
    result = draft(memory, session, format)
    for hidden in (TOKEN, str(home), "third device", "injected words", session.origin):
        assert hidden not in result.text
    assert "~/bin/deploy" in result.text and "new_host" in result.text
    assert result.masks == {"github-token": 1}
    assert result.left_out == {"recalled": 2, "context": 1}


def test_findings_have_a_count_and_a_ref_that_shows_them(memory, session):
    findings = draft(memory, session).review
    assert [(f.kind, f.value, f.count) for f in findings] == [
        ("email", "ana@example.org", 1),
        ("ip_address", "10.2.3.4", 2),
        ("path", "~/bin/deploy", 1),
        ("path", "~/orders/app.py", 1),
    ]
    for finding in findings:
        assert finding.value.lstrip("~") in memory.show(finding.ref).records[0].parts[0].text


@formats
def test_a_part_brings_nothing_else_not_even_a_title(memory, session, format):
    result = draft(memory, session.at(1, 3), format)
    assert "no route" in result.text and "deploy" not in result.text
    assert [finding.ref for finding in result.review] == [session.at(1, 3)]


def test_overlapping_refs_publish_each_part_once(memory, session):
    assert draft(memory, [session, session.at(2), session]) == draft(memory, session)


def test_a_private_workspace_heads_the_findings(memory, session):
    memory.privacy.set_private("orders")
    first = draft(memory, session).review[0]
    assert (first.kind, first.value, first.count) == ("private_workspace", "orders", 2)


def test_bad_requests_are_errors(memory, session):
    with pytest.raises(NotFound):
        draft(memory, [session, session.at(9)])
    with pytest.raises(MemspaceError, match="Nothing is left"):
        draft(memory, session.at(1, 4))
    for refs, format in [([], "md"), ("nonsense", "md"), (session, "pdf")]:
        with pytest.raises(BadInput):
            draft(memory, refs, format)


@pytest.mark.parametrize("render", [rendering.as_markdown, rendering.as_page])
def test_the_second_pass_masks_every_field_after_control_codes_are_gone(render):
    split = f"{TOKEN[:2]}\x00{TOKEN[2:]}"
    snapshot = snapshot_of([Part("edit", split, path=split)], branch=split, session_title=split)
    text = render(snapshot)
    assert TOKEN[4:] not in text and text.count("[REDACTED:github-token]") >= 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"to": "hi\\nbo.li+ci@example.co.uk."}', [("email", "bo.li+ci@example.co.uk")]),
        ("at 192.168.1.20:5432.", [("ip_address", "192.168.1.20")]),
        ("via [fd00:12::a1]:80", [("ip_address", "fd00:12::a1")]),
        ("ssh db-2.eu.internal.", [("internal_host", "db-2.eu.internal")]),
        ("git.corp.example.com", [("internal_host", "git.corp.example.com")]),
        ("redis://app:[REDACTED:password]@cache1:6379", [("internal_host", "cache1")]),
        ("in /srv/acme/app.py:12", [("path", "/srv/acme/app.py")]),
        ("scp a box:/srv/acme", [("path", "/srv/acme")]),
        (r"C:\Users\tom\notes.txt", [("path", r"C:\Users\tom\notes.txt")]),
        (f"id {random_text(30)}", [("high_entropy", random_text(30))]),
        ("127.0.0.1 0.0.0.0 ::1 1.2.3 999.1.1.1 12:30:45 a[::2] std::vec", []),
        ("https://example.org/a/b http://localhost:80 /usr/bin/env app/db/x.py and/or", []),
        ("threading.local() test_the_user_is_found_by_name [REDACTED:aws_access_key_id]", []),
    ],
)
def test_what_needs_a_look(text, expected):
    assert [(finding.kind, finding.value) for finding in review([(REF, text)])] == expected


MARKUP = st.sampled_from([*HOSTILE, "`", "```", "````", "~~~", "\n", "\r", " ", "\\", "# ", '"'])


@given(st.lists(MARKUP).map("".join), st.sampled_from(["prompt", "output", "edit"]))
def test_text_never_becomes_markup(text, kind):
    snapshot = snapshot_of([Part(kind, f"{text}.", path=text)], branch=text, session_title=text)
    reader = MarkdownIt("commonmark")
    source = rendering.as_markdown(snapshot)
    assert Parsed(reader.render(source)).tags <= {"h1", "hr", "p", "strong", "em", "pre", "code"}
    fences = [token.content for token in reader.parse(source) if token.type == "fence"]
    assert fences == [snapshot.sections[0].turns[0].blocks[0].text + "\n"]
    assert Parsed(rendering.as_page(snapshot)).is_inert()


def test_writing_never_replaces_a_file_unasked(memory, session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = draft(memory, session)
    first, second = result.write(), result.write()
    assert first != second and second.read_text("utf-8") == result.text
    first.write_text("mine")
    for path in (first, tmp_path, tmp_path / "missing" / "a.md"):
        with pytest.raises(MemspaceError):
            result.write(path)
    assert first.read_text() == "mine"
    assert result.write(first, overwrite=True).read_text("utf-8") == result.text


def test_the_command_writes_only_when_told_to(desk):
    target = desk.folder / "out.html"
    refused = desk.run("publish", desk.ref, "-o", target, status=1)
    assert "ana@example.org" in refused.stdout and "--yes" in refused.stderr
    assert desk.json("publish", desk.ref, "-o", target)["written"] is None
    assert not target.exists()
    written = desk.json("publish", desk.ref, "-o", target, "--yes")
    assert written["format"] == "html" and target.read_text("utf-8") == written["text"]
    assert "exists" in desk.run("publish", desk.ref, "-o", target, "--yes", status=1).stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
@pytest.mark.parametrize("answer", ["y", ""])
def test_a_terminal_is_asked_and_standard_output_holds_only_the_snapshot(desk, answer):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(f"{answer}\n".encode())
        process = desk.spawn("publish", desk.ref, "-o", "-", stdin=stdin)
        out, err = process.communicate(timeout=PATIENCE)
    assert err.index("ana@example.org") < err.index("[y/N]")
    with desk.here(), Memory() as memory:
        assert out == (draft(memory, desk.ref).text if answer else "")


def test_a_remote_session_is_published_as_its_owner_would(network, desk):
    laptop = network.machine("laptop")
    pair(desk.start(), laptop)
    desk.devices.share_all("laptop")
    with desk.here(), Memory() as memory:
        own = draft(memory, desk.ref)
    remote = json.loads(laptop.run("publish", desk.ref, "--json").stdout)
    assert (remote["text"], remote["left_out"]) == (own.text, own.left_out)


def browse(path, *flags):
    command = [shutil.which("chromium"), "--headless", "--disable-gpu", "--disable-quic"]
    command += ["--no-first-run", "--disable-background-networking", "--disable-sync"]
    command += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--enable-logging=stderr", f"--user-data-dir={path}.profile", *flags]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    return subprocess.run(
        [*command, path.as_uri()], capture_output=True, text=True, timeout=PATIENCE, check=True
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_a_browser_shows_hostile_text_and_runs_nothing(memory, home, tmp_path):
    attack = "\n".join(HOSTILE)
    transcript = Transcript(home, branch=HOSTILE[0]).title(HOSTILE[1]).prompt(attack)
    transcript.command(attack, f"{attack}\n" * 10).edit("<img src=x>.py", "a", attack).save()
    path = draft(memory, archived(memory), "html").write(tmp_path / "page.html")
    shown = browse(path, "--dump-dom")
    dom = Parsed(shown.stdout)
    assert dom.is_inert() and "details" in dom.tags
    assert all(dom.text.count(line) >= 13 for line in HOSTILE)
    assert "Content Security Policy" not in shown.stderr  # the style sheet was accepted

    # The policy is the second line of defence, so it must hold where escaping has failed.
    path.write_text(path.read_text("utf-8").replace("<body>", f"<body>{HOSTILE[0]}"), "utf-8")
    shown = browse(path, "--dump-dom")
    assert "<title>owned" not in shown.stdout and "Content Security Policy" in shown.stderr


def test_a_rule_added_since_the_last_sync_masks_the_repeats_too(home, memory):
    code = "Zq7" + "vLp2XkT9"
    session = Transcript(home).title(f"about {code}").prompt(f"door code: {code}")
    session.reply(f"I typed {code}").prompt(f"and {code} again").save()
    memory.sync()
    ref = memory.sessions().sessions[0].ref
    memory.home.config.write_text("[redaction.patterns]\ndoor = 'door code: (\\w+)'")
    result = run("publish", ref, "--no-sync", "--yes", "-o", "-")
    assert "repeated-secret" in result.out and code not in result.out + result.err
