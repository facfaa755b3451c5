import pytest

from memspace.node.local.settings import load_settings
from memspace.node.system.config import ConfigError
from support.claude import Transcript
from support.codex import Rollout

SETTINGS = '# ours\n\n[exclude]\nfolders = ["~/privé"]\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "config.toml"
    path.write_text(SETTINGS, encoding, newline="\r\n")
    assert load_settings(path)[0].exclude.folders == ("~/privé",)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[exclude]\n\nfolder = []", "line 3, exclude.folder: no such setting.*`folders`"),
        ("# [exlude]\n[exlude]", "line 2, exlude: no such setting.*`exclude`"),
        ('[exclude]\nfolders = "x"', "line 2, exclude.folders: expected `array`"),
        ('[exclude]\nfolders = [\n"a",\n1,\n]', "line 4, exclude.folders: expected `str`"),
        ("\n[exclude", "line 2: not valid TOML"),
        ('[exclude]\nfolders = ["$HOME/diary"]', "line 2, exclude.folders: .*match nothing"),
        ("[exclude]\nfolders = [\n'a',\nb]\n", "line 4, exclude.folders: not valid TOML"),
        ("[otel]\r\nlisten = here\r\n", "line 2, otel.listen: not valid TOML"),
        (
            '[exclude]\r\ncommands = [\r\n"a",\r\n"(",\r\n]',
            "line 4, exclude.commands: '\\(' is not",
        ),
        ('[redaction.patterns]\nok = "a"\nticket = "("\n', "line 3, redaction.patterns.ticket: "),
        ('[redaction.patterns]\na = "a"\nb = 1\n', "line 3, redaction.patterns.b: expected `str`"),
        ('# allow\nredaction.allow = ["("]\n\n', "line 2, redaction.allow: "),
        ('[exclude]\nsources = ["bash",\n"codecs"]\n', "line 3, exclude.sources: .*`codex`"),
        ("\n[sources.clod]\npaths = []\n", "line 2, sources.clod: there is no source"),
        ("[sources.pi]\npaths = []\n[sources.zsh]\npath = []", "line 4, sources.zsh.path: no such"),
        ("\n[sources.pi]\n\n", "line 2, sources.pi: it needs `paths`"),
        ("[decisions.markers]\n\nadr = '('\n", "line 3, decisions.markers.adr: '\\(' is not"),
        ("[semantic]\n\nendpoint = 'http://a/'\n", "line 3, semantic.endpoint: it needs a `model`"),
        ("[otel]\nlisten = 'anywhere'\n", "line 2, otel.listen: "),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, complaint):
    path = tmp_path / "config.toml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=f"config.toml: {complaint}"):
        load_settings(path)


def test_what_is_excluded_is_never_archived(memory, home):
    memory.home.config.write_text(
        '[exclude]\nfolders = ["~/clients/*"]\nsources = ["codex"]\ncommands = ["^pass "]'
    )
    Transcript(home, "in", home / "clients/acme/src").prompt("hidden folder").save()
    Rollout(home, "tool", "/w/api").prompt("hidden tool").save()
    session = Transcript(home, "out", "/w/api").prompt("kept")
    session.command("pass show hidden", "hidden output").command("ls", "also kept")
    session.prompt("hidden edit").edit(home / "clients/acme/a.py", "a", "b").save()
    memory.sync()
    (record,) = memory.export(raw=True)
    texts = [part.text for part in record.parts if part.kind != "context"]
    assert texts == ["kept", "ls", "also kept"]


def test_a_new_rule_masks_old_records_at_once_and_can_be_taken_back(memory, home):
    Transcript(home).prompt("close ticket zq4711 today").title("about zq4711").save()
    memory.sync()
    memory.home.config.write_text('[redaction.patterns]\nticket = "zq[0-9]+"')
    for _ in ("before a sync", "after it"):
        assert memory.search("zq4711").hits == []
        (hit,) = memory.search("today").hits
        assert hit.snippet == "close ticket [REDACTED:ticket] today"
        assert "zq4711" not in repr([memory.sessions(), memory.show(hit.ref)])
        memory.sync()
    memory.home.config.unlink()
    memory.sync()
    assert len(memory.search("zq4711").hits) == 1
