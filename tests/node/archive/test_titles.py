import pytest

from memspace.node.access.viewer import Viewer
from memspace.node.archive.titles import title_of
from memspace.origin.record import Part
from support.archiving import archived
from support.claude import Transcript
from support.fake_secrets import github_token

COMMIT = "git add . && git commit -m \"$(cat <<'EOF'\nRound the postage\n\nWhy.\nEOF\n)\""
TITLES = {
    "Fix the tests.": [Part("prompt", "Fix the tests."), Part("reply", "Done.")],
    "Plan: Cache tides": [
        Part("summary", "# Plan: Cache tides\n\n## Steps"),
        Part("prompt", "leave the tests for later"),
        Part("reply", "The tides are cached in a dict."),
    ],
    "Move the docs to Sphinx": [Part("summary", "# Plan\n\nMove the docs to Sphinx\n\n- One")],
    "Review the page.": [Part("tool_call", "Review the page.", tool="task"), Part("command", "ls")],
    'Agent "Audit" has completed': [Part("summary", 'Agent "Audit" has completed\nIt is fine.')],
    "They want the crate split.": [
        Part(
            "summary", "Analysis:\nSo.\n1. Primary Request and Intent:\n They want the crate split."
        )
    ],
    "commit → Round the postage": [
        Part("prompt", "commit"),
        Part("command", COMMIT, status="success"),
        Part("reply", "It is on the branch as one commit."),
    ],
    "yes, go ahead → Tokio is at version 2.": [
        Part("prompt", "yes, go ahead"),
        Part("reply", "Here is what I did:\n\n1. **Tokio** is at version 2."),
    ],
    "继续 → edited App.java": [
        Part("prompt", "继续"),
        Part("edit", "+x", path="src/App.java", status="success"),
    ],
    "ja, mach das bitte → edited App.java": [
        Part("prompt", "ja, mach das bitte"),
        Part("edit", "+x", path="src/App.java", status="success"),
    ],
    "把登录页面改成深色主题": [
        Part("prompt", "把登录页面改成深色主题"),
        Part("reply", "The login page is dark."),
    ],
    "yes": [Part("prompt", "yes"), Part("command", "git commit -m 'Refused'", status="failure")],
    "push → Weigh it": [
        Part("prompt", "push"),
        Part("command", "git -C shop commit --message='Weigh it'", status="success"),
    ],
    "ok": [Part("prompt", "ok"), Part("command", "git commit -m 'Never ran'", status="unknown")],
}


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_the_request_or_what_was_done(title):
    assert title_of(TITLES[title]) == title


def titles(memory):
    memory.sync()
    return [record.title for record in memory.export()], memory.sessions().sessions[0].title


def test_a_bare_turn_and_its_session_get_the_first_real_request_until_it_is_forgotten(memory, home):
    chat = Transcript(home).prompt("hi").reply("Hello.").prompt("Price the parcels by weight")
    chat.reply("Priced.").prompt("thanks").reply("Sure.").save()
    subject = "Price the parcels by weight"
    assert titles(memory) == ([f"hi ({subject})", subject, f"thanks ({subject})"], subject)
    memory.privacy.forget(archived(memory)[1].ref)
    assert titles(memory) == (["hi", "thanks"], "hi")


def test_no_title_comes_from_a_hidden_turn_or_shows_a_secret(memory, home):
    Transcript(home, "other", "/w/diary").prompt("Start a diary for me").save()
    memory.sync()
    chat = Transcript(home, "own", "/w/shop").prompt("ok")
    chat.prompt("Copy my plans to resign").edit("/w/diary/a.md", "a", "b")
    chat.prompt("yes").reply(f"The key in use is {github_token()}").save()
    memory.sync()
    shop = frozenset([memory.history.workspace("shop").id])
    for text in ("masked", "peer"):
        reader = memory.history.reader("desk", Viewer(shop, text=text))
        first, last = reader.everything()
        assert first.title == reader.summary(first.ref.session).title == "ok"
        assert last.title.startswith("yes → The key in use is [REDACTED:")
