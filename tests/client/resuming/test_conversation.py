import json
from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from memspace.client.resuming.conversation import Said, as_text, retell
from memspace.client.resuming.transcripts import for_claude, for_codex
from memspace.origin.record import Part, PartKind, Record
from memspace.origin.ref import Ref
from support.providers import check_transcript

SESSION = Ref.parse("desk/shop:claude/k3f9a2xq7m")
TEXTS = st.builds(
    str.__mul__,
    st.text(st.sampled_from("a \n\r\t\0\x1b\x85\u00a0\u2028\u200b\ud800é語😀[].:"), max_size=6),
    st.sampled_from([1, 1, 30, 3000]),
)
PARTS = st.builds(
    Part,
    kind=st.sampled_from(get_args(PartKind)),
    text=TEXTS,
    tool=st.none() | TEXTS,
    path=st.none() | TEXTS,
    status=st.sampled_from([None, "success", "failure"]),
    exit_code=st.sampled_from([None, 0, 2]),
    recalled=st.sampled_from([False, False, True]),
)


def records(turns):
    return [
        Record(ref=SESSION.at(number), identity="", source="claude", session_id="s", parts=parts)
        for number, parts in enumerate(turns, 1)
    ]


@given(st.lists(st.lists(PARTS, max_size=8), max_size=8), st.sampled_from([15_000, 140_000]))
def test_any_records_fit_and_keep_the_providers_rules(turns, room):
    steps = retell(records(turns), room).steps
    assert len(as_text(steps).encode()) <= room
    told = [*steps, Said("user", "notice"), Said("assistant", "ok")]
    for write in (for_claude, for_codex):
        check_transcript(json.loads(json.dumps(write(told, "id", "/w", SESSION.at(1)).lines)))


def test_one_huge_turn_keeps_its_request_and_its_end():
    work = [p for n in range(900) for p in (Part("command", f"step{n}"), Part("output", "x" * 900))]
    text = as_text(retell(records([[Part("prompt", "the goal"), *work]]), 15_000).steps)
    assert "the goal" in text and "step899" in text and "step0" not in text
    assert f"See {SESSION}/1]" in text


def test_a_cut_leaves_no_piece_of_a_mask():
    for shift in range(25):
        output = "." * shift + "[REDACTED:github-token] " * 2000
        (_, call, _) = retell(records([[Part("command", "env"), Part("output", output)]]), 9000)[0]
        rest = call.result.replace("[REDACTED:github-token]", "")
        assert rest.strip(". \n") == f"[Cut. All of it is at {SESSION}/1/p2]"


def test_claude_codes_folder_is_named_in_utf16():
    said = [Said("user", "a"), Said("assistant", "b")]
    assert for_claude(said, "id", "/é/😀", SESSION).path == "projects/-----/id.jsonl"
    assert len(for_claude(said, "id", "/x" * 300, SESSION).path.split("/")[1]) < 255
