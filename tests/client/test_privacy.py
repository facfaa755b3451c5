"""Secrets, private workspaces, exclusions and forgetting, on one machine."""

import json
import random
import string
from datetime import UTC, datetime, timedelta

import pytest

from memspace.client import Memory
from memspace.node.access import audit
from memspace.origin.answer import as_json
from memspace.origin.errors import NotFound
from support.claude import Transcript
from support.cli import run
from support.codex import START, Rollout, id_at
from support.fake_secrets import github_token, password

BARE = "Zq7" + "vLp2XkT9mW4c"
"""No rule knows this, unless a name gives it away."""


def files_holding(folder, text):
    return [p.name for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def indexed(memory, word):
    """Whether the index's files hold the word, even in a deleted document."""
    searcher = memory.history.index.snapshot().searcher
    fields = ("title", "prompt", "reply", "command", "output")
    return any(searcher.doc_freq(field, word.lower()) for field in fields)


def exported(memory, raw=False):
    return as_json(list(memory.export(raw=raw)))


def configure(memory, text):
    memory.home.config.write_text(text)


def test_a_secret_seen_once_is_masked_in_its_forks_and_subagents(home, memory):
    parent = Transcript(home, "parent").title(f"about {BARE}").prompt(f"try {BARE}").reply("ok")
    parent.subagent("a1", "look").command("cat note", f"left {BARE} here").reply("done").save()
    parent.fork("fork").prompt(f"again {BARE}").reply("ok").save()
    parent.save()
    Transcript(home, "stranger").prompt("unrelated").reply("ok").save()
    memory.sync()
    assert len(memory.search(BARE).hits) == 3

    parent.prompt("and now?").command("env", f"DB_PASSWORD={BARE}").save()
    memory.sync()
    assert BARE not in exported(memory) + as_json(memory.sessions())
    assert not memory.search(BARE).hits and not indexed(memory, BARE)

    parent.prompt(f"later {BARE}").reply("ok").save()
    memory.sync()
    assert BARE not in exported(memory) and exported(memory, raw=True).count(BARE) >= 5
    assert {s.session.session_id for s in memory.privacy.secrets()} >= {"parent", "fork"}
    assert "stranger" not in {s.session.session_id for s in memory.privacy.secrets()}


def test_a_common_value_is_masked_only_where_it_is_named(home, memory):
    Transcript(home).prompt("restart postgres").command("psql postgres://app:postgres@db/x").save()
    memory.sync()
    assert "restart postgres" in exported(memory)


def test_repeats_stay_masked_when_their_source_is_forgotten_and_the_rules_change(home, memory):
    Transcript(home).prompt(f"use {BARE}").reply("ok").prompt(f"API_KEY={BARE} tapir").save()
    memory.sync()
    memory.privacy.forget(memory.search("tapir").hits[0].ref)
    configure(memory, "[redaction.patterns]\nticket = 'TKT-[0-9]+'")
    memory.sync()
    assert BARE not in exported(memory)


def test_no_side_door_lets_a_secret_out(home, memory):
    token = github_token()
    session = Transcript(home, cwd=f"/w/{token}", branch=f"fix/{token}").title(f"use {token}")
    session.prompt("x" * 80 + f" {token} walrus").edit(f"/w/keys/{token}.txt", "a", "b")
    session.tool("mcp__db__login", {"a": {"b": [{"password": password()}]}, token: 1}, "ok")
    session.command(f"deploy --key {token} --region eu", "y " * 115 + f"walrus {token}").save()
    memory.sync()
    answers = [memory.search("walrus"), memory.sessions(), memory.origins(), memory.status()]
    everything = (exported(memory) + as_json(answers)).lower()
    for secret in (token[4:], password()):
        assert not any(secret[i : i + 8].lower() in everything for i in range(len(secret) - 7))
    assert not indexed(memory, token[4:])
    assert not memory.search(token[4:14]).hits and not memory.search(regex=token[:10]).hits
    assert "--region eu" in memory.search("deploy eu").hits[0].snippet


def test_new_rules_hold_at_once_and_rebuild_the_index_and_findings(home, memory):
    Transcript(home).prompt("the badge is acme77123 today").save()
    memory.sync()
    configure(memory, "[redaction.patterns]\nbadge = 'acme[0-9]+'")
    assert not memory.search("acme77123").hits
    assert "acme77" not in as_json([memory.search("badge"), memory.sessions()])
    memory.sync()
    assert not indexed(memory, "acme77123")
    assert [entry.kinds for entry in memory.privacy.secrets()] == [{"badge": 1}]

    configure(memory, "[redaction]\nallow = ['acme77123']\npatterns = {badge = 'acme[0-9]+'}")
    memory.sync()
    assert memory.search("acme77123").hits and not memory.privacy.secrets()


@pytest.mark.parametrize("command", ["sync", "redact", "search", "export"])
def test_a_bad_pattern_is_an_error_that_names_it(memory, command):
    configure(memory, "[redaction.patterns]\nbadge = 'acme('")
    result = run(command)
    assert result.status == 1 and "badge" in result.err and not result.out


def test_secrets_lists_kinds_and_locate_reads_only_standard_input(home):
    token = github_token()
    Transcript(home, "s1").prompt(f"push with {token}").save()
    Transcript(home, "s2").prompt(f"odd one: {BARE}").save()
    (entry,) = run("secrets", "--json").json()
    assert entry["kinds"] == {"github-token": 1} and token not in json.dumps(entry)
    assert "holds 1 secret" in run("show", entry["session"]["ref"]).err
    assert "1 secret masked" in run("sessions").out

    def located(value):
        found = run("secrets", "locate", "--json", input=f"{value}\r\n".encode()).json()
        return [sighting["masked"] for sighting in found]

    assert (located(token), located(BARE), located("nowhere at all")) == ([True], [False], [])
    refused = run("secrets", "locate", token)
    assert refused.status == 2 and token not in refused.err


def test_agents_see_a_private_workspace_only_from_inside_it(home, memory, monkeypatch):
    diary = home / "diary"
    diary.mkdir()
    Transcript(home, "d", cwd=diary).prompt("dear okapi").save()
    Transcript(home, "w", cwd="/w/work").prompt("okapi edit").edit(f"{diary}/a", "a", "b").save()
    assert run("origin", "private", "diary").status == 0
    ref = memory.search("dear").hits[0].ref
    with Memory(cwd=home, agent=True) as outside, Memory(cwd=diary, agent=True) as inside:
        assert not outside.search("okapi").hits and not outside.origins().origins
        with pytest.raises(NotFound):
            outside.show(ref)
        assert len(inside.search("okapi").hits) == 2
    assert not run("search", "okapi", "--as", "agent", "--json").json()["hits"]
    monkeypatch.setenv("CLAUDECODE", "1")
    assert not run("search", "okapi", "--json").json()["hits"]


def test_an_agent_with_a_terminal_still_gets_redacted_text(home, monkeypatch):
    Transcript(home).prompt(f"push with {github_token()}").save()
    assert github_token() in run("export", terminal=True).out
    monkeypatch.setenv("CODEX_THREAD_ID", "1")
    assert github_token() not in run("export", terminal=True).out


def test_exclusions_keep_folders_commands_and_sources_out(home, memory):
    configure(memory, "[exclude]\nfolders = ['/w/client-*']\ncommands = ['^vault ']")
    Transcript(home, "a", cwd="/w/client-a/api").title("gecko").prompt("gecko").save()
    kept = Transcript(home, "b", cwd="/w/own").prompt("heron").command("vault read x", "gecko")
    kept.command("ls", "ibis").save()
    memory.sync()
    assert "gecko" not in exported(memory, raw=True) and "vault" not in exported(memory, raw=True)
    assert memory.search("ibis").hits and not files_holding(memory.home.path, "gecko")

    configure(memory, "[exclude]\nsources = ['claude']")
    assert memory.sync().files == 0
    configure(memory, "")
    memory.sync()
    assert len(memory.search("gecko").hits) == 2


def test_echoes_do_not_bury_the_real_session_and_can_be_purged(home, memory):
    words = "the quokka timeout comes from the pool being too small"
    Transcript(home, "real", cwd="/w/api").prompt("why so slow?").reply(words).save()
    for number in range(40):
        quoting = f"Summarise this session. {'and other talk of things ' * 2000} {words}"
        Transcript(home, f"echo{number}", cwd="/w/batch").prompt(quoting).reply("Done.").save()
    memory.sync()
    assert memory.search("quokka timeout").hits[0].session_id == "real"
    configure(memory, "[exclude]\nfolders = ['/w/batch']")
    assert memory.privacy.forget("batch")[0].sessions == 40
    memory.sync()
    assert [hit.session_id for hit in memory.search("quokka timeout").hits] == ["real"]


@pytest.mark.parametrize("extent", ["part", "session", "workspace"])
def test_what_is_forgotten_leaves_every_file_and_stays_gone(home, memory, extent):
    doomed = Transcript(home, "doomed", cwd="/w/lab").title("zebrafish plan").prompt("zebrafish")
    doomed.reply("zebrafish").save()
    Transcript(home, "other", cwd="/w/api").prompt("marmot").save()
    memory.sync()
    assert files_holding(memory.home.path, "zebrafish")
    ref = memory.search("zebrafish").hits[0].ref
    target = {"part": ref, "session": ref.at(), "workspace": "lab"}[extent]

    declined = run("forget", target)
    assert declined.status == 2 and "zebrafish" in declined.err and memory.search("zebrafish").hits
    assert run("forget", target, "--yes").status == 0
    assert not files_holding(memory.home.path, "zebrafish") and not indexed(memory, "zebrafish")

    doomed.fork("fork").prompt("a new question").reply("ok").save()
    doomed.path.touch()
    memory.sync()
    assert "zebrafish" not in exported(memory, raw=True) and memory.search("marmot").hits
    assert run("show", ref).status == run("forget", ref, "--yes").status == 1
    assert memory.privacy.audit(actor="owner")[-1].action == "forget"


def test_a_forgotten_session_takes_its_subagents_but_may_go_on(home, memory):
    session = Transcript(home).prompt("ocelot").reply("ok")
    session.subagent("a1", "find the ocelot").command("ls", "ocelot").save()
    session.save()
    memory.sync()
    old = memory.search("ocelot", kinds="prompt").hits[0].ref
    assert memory.privacy.forget(old.at())[0].sessions == 2
    later = datetime.now(UTC) + timedelta(hours=1)
    Transcript(home, start=later).prompt("puffin").reply("ok").save()
    memory.sync()
    assert not memory.search("ocelot").hits
    assert memory.search("puffin").hits[0].ref.number > old.number


def test_the_audit_is_bounded_and_calls_never_push_out_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "LARGEST_FILE", 2000)
    log = audit.Audit(tmp_path)
    log.change("pair", "with desk")
    for number in range(300):
        log.call("desk", "Search", ["api"], records=number)
    entries = log.entries()
    assert (entries[0].action, entries[-1].records) == ("pair", 299)
    assert sum(path.stat().st_size for path in (tmp_path / "audit").iterdir()) < 5000


@pytest.mark.parametrize("glue", ["\0", "\b", "\x1b]0;title\x07", "\x1b(B", "\x7f"])
def test_removing_control_codes_never_pieces_a_secret_together(home, memory, glue):
    token = github_token()
    Transcript(home).prompt("dump it").command("type key", f"dingo {glue.join(token)}").save()
    memory.sync()
    assert token[4:12] not in memory.search("dingo").hits[0].snippet + run("search", "dingo").out


def test_an_agents_export_is_logged_even_if_it_stops_early(memory, home):
    Transcript(home).prompt("one").prompt("two").save()
    memory.sync()
    next(memory.seen_by("agent").export())
    (entry,) = memory.privacy.audit(actor="agent")
    assert (entry.action, entry.records, len(entry.origins)) == ("Export", 2, 1)


def test_a_bare_value_is_masked_when_its_command_says_that_it_is_a_secret(memory, home):
    value = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=18))
    session = Transcript(home).prompt("check").command("printenv DB_PASSWORD\n", f"{value}\n")
    session.command("cat VERSION", "r2026w19b4471\n").save()
    memory.sync()
    (record,) = memory.export()
    outputs = [part.text.strip() for part in record.parts if part.kind == "output"]
    assert outputs == ["[REDACTED:secret]", "r2026w19b4471"]


def test_a_repeat_stays_masked_after_what_gave_it_away_is_forgotten(home, memory):
    session = Transcript(home).prompt("log in").reply("ok")
    session.prompt("heron").command(f"export DB_PASSWORD={BARE}")
    session.prompt(f"I typed {BARE}").title(f"about {BARE}").save()
    memory.sync()
    memory.privacy.forget(memory.search("heron").hits[0].ref)
    session.reply("noted").title(f"about {BARE}").save()
    assert memory.sync().updated == 1
    assert BARE not in exported(memory) + as_json(memory.sessions())


def test_a_secret_in_an_excluded_output_is_masked_where_it_is_repeated(home, memory):
    configure(memory, "[exclude]\ncommands = ['^vault ']")
    session = Transcript(home).prompt("log in").command("vault read db", f"password={BARE}")
    for prompt in ("go on", "and on", f"I typed {BARE}"):
        session.prompt(prompt).reply("ok").save()
        memory.sync()
    assert "I typed [REDACTED:repeated-secret]" in exported(memory)
    assert "password=" not in exported(memory, raw=True)


def test_a_new_exclusion_keeps_out_only_what_is_new(home, memory):
    session = Transcript(home).prompt("look").command("kubectl get pods", "gecko")
    session.save()
    memory.sync()
    before = exported(memory, raw=True)
    configure(memory, "[exclude]\ncommands = ['^kubectl ']")
    assert memory.sync().updated == 0 and exported(memory, raw=True) == before
    session.command("kubectl get nodes", "heron").save()
    memory.sync()
    assert memory.search("gecko").hits and "heron" not in exported(memory, raw=True)


@pytest.mark.parametrize(
    ("excluded", "used"), [("link", "real"), ("real", "link"), ("li*", "real")]
)
def test_a_folder_is_excluded_by_either_end_of_a_link(home, memory, excluded, used):
    (home / "real").mkdir()
    (home / "link").symlink_to(home / "real")
    configure(memory, f"[exclude]\nfolders = ['~/{excluded}']")
    Transcript(home, "in", cwd=home / used / "deep").prompt("gecko").save()
    Transcript(home, "out", cwd=home / "other").prompt("heron").save()
    memory.sync()
    assert [record.title for record in memory.export()] == ["heron"]


def test_a_remotes_password_is_never_stored(home, memory):
    url = f"https://me:{BARE}@example.com/team/api.git"
    Rollout(home, id_at(START), "/w/api", git={"repository_url": url}).prompt("hi").save()
    memory.sync()
    assert memory.history.workspace("api").project == "example.com/team/api"
    assert not files_holding(memory.home.path, BARE)


def test_a_title_keeps_its_mask_when_no_record_holds_the_secret(home, memory):
    configure(memory, "[exclude]\ncommands = ['^vault ']")
    session = Transcript(home).prompt("log in").command("vault read db", f"password={BARE}")
    session.title(f"use {github_token()} or {BARE} or not").save()
    memory.sync()
    session.subagent("a1", "go on").reply(f"used {BARE}").save()
    configure(memory, "[exclude]\ncommands = ['^vault ']\n[redaction]\nallow = ['x']")
    memory.sync()
    assert exported(memory).count("[REDACTED:repeated-secret]") == 2
    assert BARE not in exported(memory) + as_json(memory.sessions())
