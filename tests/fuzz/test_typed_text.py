"""What a person or an agent types is understood, or refused with the documented error."""

import shlex
from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memspace.client import Memory
from memspace.client.api.sets import ResultSets
from memspace.node.copies.store import token_text
from memspace.node.mesh.pairing import codes
from memspace.node.mesh.pairing.codes import Invite
from memspace.node.mesh.transports.ssh_failures import ended
from memspace.node.mesh.wire.greeting import Greeting, find_greeting, find_program
from memspace.node.system.address import Address, SshAddress
from memspace.origin.answer import as_json
from memspace.origin.errors import BadInput, MemspaceError, NotFound
from memspace.origin.origin import Selector
from memspace.origin.ref import Ref, refs_on
from memspace.origin.times import describe_age, mentioned_periods, parse_duration, parse_time
from support.fuzzing import NUMBERS, bytes_near, costly, text_from, text_near, varied_history

REF = "desk/orders:claude/k3f9a2xq7m/4/p2"
INVITE = Invite("ab" * 16, "cd" * 16, (Address("::1", 7477), Address("localhost", 1)))

refs = text_near(REF, "claude/k3f9a2xq7m", f'{{"ref": "{REF}"}}')
selectors = text_near("desk/orders", "orders", "*/*")
mentions = text_near("@last", "@last.1", "@kept.2", "1")
durations = text_near("1h30m", "2 days", "0.5s", "999y")
times = durations | text_near(
    "2026-05-01", "monday", "0001-01-01T00:00+23:59", "9999-12-31T23:59:59", "2026-W01-1", "3d ago"
)
queries = text_from(
    *("quokka ", "build ", '"', "db.py", "makeTest", "a_b", "漢", " AND ", "title:", "~2", "^"),
    *("april ", "August ", "may 31", " 2026", "2026-13-39", "3rd of ", "aprİl ", "auguſt "),
)
regexes = text_from("quokka", "(", ")", "|", ".*", "{1000}", "\\C", "\\b", "(?i)", "^", "$", size=4)


@given(refs)
def test_refs(text):
    assert all(str(ref) for ref in refs_on(text))
    with suppress(BadInput):
        ref = Ref.parse(text)
        assert Ref.parse(str(ref)) == ref


TOKEN = token_text.TokenSecret(
    b"s" * 32, b"c" * 32, "ci", "s3://b/p", *[datetime.fromtimestamp(9, UTC)] * 2
)


@given(text_near(TOKEN.text()))
def test_tokens(text):
    with suppress(BadInput):
        assert token_text.parse_token(text) == TOKEN


@given(bytes_near(msgspec.msgpack.encode(TOKEN)))
def test_tokens_with_a_right_checksum(data):
    body = urlsafe_b64encode(data).decode().rstrip("=")
    with suppress(BadInput):
        secret = token_text.parse_token(token_text.PREFIX + body + token_text._checksum(body))
        assert secret.identity.fingerprint
        secret.require_in_force()


@given(selectors)
def test_selectors(text):
    with suppress(BadInput):
        selector = Selector.parse(text, {"desk": []})
        assert "/" not in f"{selector.device}{selector.workspace}"


@given(mentions | refs)
def test_set_mentions(tmp_path, text):
    sets = ResultSets(tmp_path / "state")
    sets.remember([Ref.parse(REF)])
    with suppress(BadInput, NotFound):
        assert len(sets.resolve(text)) <= 1
    with suppress(BadInput):
        sets.save(text)
        sets.remove(text)
    assert not sets.sizes()


@given(times, st.booleans())
def test_times(text, end):
    with suppress(BadInput):
        assert parse_duration(text) >= timedelta(0)
    with suppress(BadInput):
        moment = parse_time(text, end=end)
        assert moment.tzinfo is UTC and describe_age(moment)


@given(queries, st.datetimes(timezones=st.just(UTC)))
def test_dates_in_queries(text, time):
    assert all(period.closeness(time) in (0, 1, 2) for period in mentioned_periods(text))


@given(text_near("localhost:7477", "[::1]:1", "[::1%lo]", ":0", "127.0.0.1"), st.booleans())
def test_addresses(text, listening):
    try:
        address = Address.parse(text, listening=listening)
    except BadInput:
        return
    assert Address.parse(str(address), listening=listening) == address


@given(text_near("ssh://me@server:22", "ssh://[::1%lo]/", "ssh://a", "ssh://-oProxyCommand=$(a)"))
def test_ssh_addresses(text):
    with suppress(BadInput):
        address = SshAddress.parse(text)
        assert SshAddress.parse(str(address)) == address
        for name in filter(None, address[:2]):
            assert shlex.quote(name) == name and not name.startswith("-")


@given(bytes_near(b"hi\nmemspace-program:/bin/memspace\n" + Greeting("a", "b").line()))
def test_what_ssh_prints(data):
    assert (found := find_greeting(data)) is None or find_greeting(found.line()) == found
    assert not set(find_program(data) or "") & set("'\"\\$`!\n")
    for status in (1, 127, 255):
        reason = ended(SshAddress("server"), status, data.decode(errors="replace")).reason
        assert not set(reason) & set("\n\r\x1b")


@given(text_near(str(INVITE), "-".join(codes.words()[:4])))
def test_invites_and_codes(text):
    assert codes.hint(text).isprintable()
    with suppress(BadInput):
        assert Invite.parse(text) == INVITE


@given(bytes_near(codes._unwrap(str(INVITE))))
def test_invites_whose_checksum_is_right(data):
    with suppress(BadInput):
        assert Invite.parse(codes._wrap(data)).addresses


@pytest.fixture
def searched(network):
    machine = network.machine("desk")
    varied_history(machine)
    with machine.here(), Memory(cwd=machine.folder / "code/orders") as memory:
        yield memory


FILTERS = {
    "origins": selectors,
    "here": st.booleans(),
    "sources": text_near("claude", "note"),
    "kinds": st.lists(st.sampled_from(["title", "prompt", "output", "context", "edit"])),
    "status": text_near("failure"),
    "since": times | st.datetimes(),
    "until": times | st.just(datetime.max.replace(tzinfo=UTC)),
    "regex": regexes,
    "exclude": st.lists(queries, max_size=2),
    "within": refs | mentions,
    "exit_code": st.sampled_from([*NUMBERS, 10**30]),
    "min_duration": durations | st.sampled_from([timedelta.max, timedelta.min]),
    "sort": st.sampled_from(["newest", "oldest"]),
    "limit": st.sampled_from(NUMBERS),
    "without_sessions": refs,
}
filters = st.lists(st.sampled_from(list(FILTERS)), max_size=3).flatmap(
    lambda names: st.fixed_dictionaries({name: FILTERS[name] for name in names})
)


@given(queries, filters)
def test_searches(searched, text, chosen):
    with suppress(BadInput, NotFound):
        answer = searched.search(text, **chosen)
        assert as_json(answer).encode()
        for hit in answer.hits:
            assert all(0 <= h.start < h.end <= len(hit.snippet) for h in hit.highlights)


@costly
@given(queries, st.sampled_from([*NUMBERS, 10**30]))
def test_the_other_questions(searched, text, number):
    session = searched.sessions().sessions[-1].ref
    for ask in (
        lambda: searched.recall(text, budget=number),
        lambda: searched.lessons.decisions(text),
        lambda: searched.lessons.why(text),
        lambda: searched.lessons.fix(text),
        lambda: searched.notes.show(text),
        lambda: searched.privacy.locate(text),
        lambda: searched.show(session.at(1), context=number),
        lambda: searched.show(session, skip=number, limit=number),
    ):
        with suppress(MemspaceError):
            assert as_json(ask()).encode()
