"""Which sentences are decisions, and what they choose."""

from pathlib import Path

import pytest

from memspace.node.recall.cues import occurs
from memspace.node.recall.deciding import Decider, check_markers, is_sure
from memspace.node.recall.markers import MARKERS
from memspace.node.recall.messages import setting
from memspace.node.recall.wording import score, shipped_weights
from memspace.origin.errors import BadInput
from memspace.origin.record import Part, Record
from memspace.origin.ref import Ref
from support.claude import Transcript

DECIDER = Decider({})


def turn(*parts, **facts):
    ref = Ref.parse("claude/k3f9a2xq7m/1")
    return Record(ref=ref, identity="a", source="claude", session_id="s", parts=[*parts], **facts)


def decisions(text, decider=DECIDER, kind="prompt", **facts):
    return decider.decisions(turn(Part(kind, text), **facts))


def lines_of(path):
    lines = path.read_text("utf-8").splitlines()
    return [line.replace("\\n", "\n") for line in lines if line[0] != "#" and " => " not in line]


def measure(prompts, counts=bool):
    found = [holds for holds, text in prompts if any(map(counts, decisions(text)))]
    precision, recall = sum(found) / len(found), sum(found) / sum(holds for holds, _ in prompts)
    print(f"precision {precision:.2f} and recall {recall:.2f} on {len(prompts)} prompts")
    return precision, recall


def test_precision_and_recall_on_the_labelled_prompts():
    lines = lines_of(Path(__file__).with_name("prompts_held_out.txt"))
    precision, recall = measure([(line[0] == "+", line[2:]) for line in lines])
    assert precision >= 0.9 and recall >= 0.85


def test_precision_and_recall_on_labelled_prompts_of_other_ecosystems():
    lines = lines_of(Path(__file__).with_name("prompts_other_ecosystems.txt"))
    prompts = [(line[0] == "+", line[2:]) for line in lines]
    precision, recall = measure(prompts)
    assert precision >= 0.8 and recall >= 0.6
    assert measure(prompts, is_sure)[0] >= precision


def test_the_weights_fit_the_features():
    """If this fails after a change to cues, words or features, run `make weights`."""
    folder = Path(__file__).parents[3] / "training"
    files = ((True, "decisions.txt"), (False, "others.txt"))
    precision, recall = measure(
        [(y, text) for y, name in files for text in lines_of(folder / name)]
    )
    assert precision >= 0.95 and recall >= 0.75


@pytest.mark.parametrize(
    ("text", "chosen", "rejected", "ban"),
    [
        ("We are using pnpm here", "pnpm", None, False),
        ("we're using Maven", "Maven", None, False),
        (
            "i dont want retries in the client, the queue does that",
            None,
            "retries in the client",
            True,
        ),
        ("timestamps should be stored as UTC", None, None, False),
        (
            "no, we don't need an interface for this. one class is enough",
            None,
            "an interface",
            False,
        ),
        ("let's do optimistic locking", None, None, False),
        ("the api should return camelCase", None, None, False),
    ],
)
def test_a_plain_statement_is_a_decision(text, chosen, rejected, ban):
    (found,) = decisions(text)
    assert (found.text, found.chosen, found.rejected, found.ban) == (text, chosen, rejected, ban)
    assert found.marker.startswith("classifier")
    assert not decisions(text, Decider({"classifier": ""}))


@pytest.mark.parametrize(
    "text",
    [
        "let's go with the second screenshot",
        "yes, let's go with C",
        "don't touch the logo yet, look at the header first",
        "use the other one instead",
        "I think we should look at the gradle logs first",
        "the page should load but it hangs",
        "we are using too much cpu",
        "maybe timestamps should be stored as UTC",
        "the docs say timestamps should be stored as UTC",
        "should timestamps be stored as UTC?",
        "```\ntimestamps should be stored as UTC\n```",
        "The review says:\ntimestamps should be stored as UTC",
        "High Severity\nThe parseRow() helper ignores readErr. Failures could lead to lost rows. "
        "The error should be returned to the caller. Consider wrapping it in RowError.",
    ],
)
def test_orders_for_the_moment_reports_and_pasted_text_are_not(text):
    assert not decisions(text)


RULE = "Never store tokens in the browser."


@pytest.mark.parametrize(
    "text",
    [
        f"│ {RULE} │",
        f"{RULE}{' ' * 30}\nok",
        f"  {RULE}",
        f"❯ mix audit\n\n{RULE}\n\n✓ 3 checks",
        "❯ claude\n\nwe are using pnpm here\n\n⏺ Noted.\n\nthe second line is doubled",
        f"PreToolUse hook error: blocked\n{RULE}",
        f"=== audit ===\n\n{RULE}",
        "The scanner found a session that is kept on the client, where scripts can\n"
        "never store tokens in the browser safely",
        f"{RULE}\n\nwhat does this mean?",
        f"{RULE} is that true?",
        f"regarding: {RULE}",
        f"I disagree with this: {RULE}",
        f"not sure about this:\n\n{RULE}",
        f"I got a review on auth.rb 20-31: It leaks. {RULE}",
        f"{RULE}\n\nLow Severity\n\nThe token is kept in a cookie.",
        "The saveSession helper writes the token to disk before the user has agreed to it. This "
        "leaves it readable by every other program on the machine, and by any backup of it. "
        f"{RULE} The helper is called from the login page and from the refresh timer.",
    ],
)
def test_what_was_pasted_is_no_decision(text):
    assert decisions(RULE) and not decisions(text)


@pytest.mark.parametrize(
    "paste", ["```\nboom\n```", "> shall I cache it", "❯ mix test\n3 failures", "it says:\n\nBoom."]
)
def test_the_persons_own_words_around_a_paste_count_but_are_not_sure(paste):
    rule = "we never store tokens in the browser"
    for text in (f"{rule}\n\n{paste}", f"{paste}\n\n{rule}"):
        assert [(each.text, is_sure(each)) for each in decisions(text)] == [(rule, False)]


@pytest.mark.parametrize(
    "text",
    [
        "let's do the adapter split",
        "use a set instead of a list in parse_rows",
        "renderCart should use the cached total",
        "never mock the clock in this branch",
        "now we should store the result in the cache",
        "the save button should be green",
        "we should be finished soon",
        "All columns must be of the same type",
        "is it slow? (we should store prices as cents)",
    ],
)
def test_what_holds_only_for_the_moment_is_no_decision(text):
    assert not decisions(text)


def test_a_sentence_is_not_cut_inside_its_brackets():
    text = "Never log queries (they hold names. Always use the audit table)."
    assert [each.text for each in decisions(text)] == [text]


@pytest.mark.parametrize(
    ("text", "sure"),
    [
        ("We are using pnpm here", True),
        ("timestamps should be stored as UTC", True),
        ("Use Postgres instead of MySQL.", True),
        ("let's store it in the user table", False),
        ("option 2, but keep it disabled by default", False),
    ],
)
def test_only_what_is_clear_alone_is_sure(text, sure):
    assert [is_sure(each) for each in decisions(text)] == [sure]


@pytest.mark.parametrize(
    ("typed", "listed"),
    [
        ("we are using uv here. now run the tests and push", "we are using uv here."),
        (
            "let's keep the drafts in sqlite, can you sketch the table?",
            "let's keep the drafts in sqlite",
        ),
        ("the token is in the url. we should store it in a cookie", None),
        ("for uploads:\n- we should only keep the original\n- thumbnails on demand", None),
    ],
)
def test_the_words_are_verbatim_and_make_sense_alone(typed, listed):
    assert [each.text for each in decisions(typed)] == [listed or typed]


def test_a_chosen_option_comes_with_its_question(home, memory):
    answers = {
        "Shall I commit this now?": "Yes",
        "Where should the sessions be stored?": "Redis (Recommended)",
    }
    asked = [{"question": q, "options": [{"label": a}]} for q, a in answers.items()]
    result = ", ".join(f'"{q}"="{a}"' for q, a in answers.items())
    work = Transcript(home, "one", home / "shop").prompt("add a login")
    work.tool(
        "AskUserQuestion", {"questions": asked}, f"User has answered your questions: {result}."
    )
    work.edit("login.rs", "a", "b").save()
    memory.sync()
    (found,) = memory.lessons.decisions("sessions", all_projects=True).decisions
    assert (found.question, found.text) == [*answers.items()][1]
    assert (found.chosen, found.edits[0].path) == ("Redis", "login.rs")
    assert len(memory.lessons.decisions(all_projects=True).decisions) == 1


def test_where_a_message_stands_and_what_follows_are_features():
    prompt, edit = Part("prompt", "no, per team"), Part("edit", "+a", status="success")
    settings = [
        setting(turn(prompt), 0),
        setting(turn(prompt, edit), 0),
        setting(turn(prompt, Part("reply", "Good call.")), 0),
        setting(turn(edit, prompt), 1),
        setting(turn(Part("edit", "+a", status="unknown"), prompt), 1),
    ]
    assert len({score(each, shipped_weights()) for each in settings}) == len(settings)


@pytest.mark.parametrize("marker", MARKERS, ids=lambda marker: marker.name)
def test_each_marker_finds_its_example_unless_it_is_switched_off(marker):
    assert [(d.marker, d.text) for d in decisions(marker.example)] == [
        (marker.name, marker.example)
    ]
    others = decisions(marker.example, Decider({marker.name: ""}))
    assert not {marker.name, "classifier"} & {decision.marker for decision in others}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_sentence_is_kept_verbatim_with_its_options(newline):
    first = "Decision: use Postgres instead of MySQL, we need transactional DDL."
    found = decisions(
        f"\ufeff{first}{newline}And never run migrations on startup. 迁移必须手动执行"
    )
    assert [(d.text, d.chosen, d.rejected, d.ban) for d in found] == [
        (first, "Postgres", "MySQL", False),
        ("And never run migrations on startup.", None, "run migrations on startup", True),
        ("迁移必须手动执行", "迁移必须手动执行", None, False),
    ]


@pytest.mark.parametrize(
    ("text", "chosen", "rejected"),
    [
        ("use `pathlib` rather than `os.path` because it reads well", "pathlib", "os.path"),
        ("We chose Kafka over RabbitMQ.", "Kafka", "RabbitMQ"),
        ("We decided to use Node.js 20.1 instead of Bun.", "Node.js 20.1", "Bun"),
        ("Don’t use moment; use date-fns for parsing", "date-fns", "moment"),
        ("用 Postgres，不要用 MySQL。", "Postgres", "MySQL"),
    ],
)
def test_options(text, chosen, rejected):
    assert [(d.text, d.chosen, d.rejected) for d in decisions(text)] == [(text, chosen, rejected)]


def test_only_what_a_person_typed_and_kept_counts():
    text = "Never run migrations on startup."
    assert decisions(text)
    assert not decisions(text, abandoned=True) and not decisions(text, parent="k3f9a2xq7m")
    assert not any(decisions(text, kind=kind) for kind in ("reply", "context", "output", "summary"))


def test_a_misspelt_group_is_refused():
    check_markers({"adr": r"^ADR (\d+) (?P<chosen>.+)", "always": ""})
    with pytest.raises(BadInput, match=r"adr: .*choosen.*chosen, rejected, banned"):
        check_markers({"adr": "^ADR (?P<choosen>.+)"})


@pytest.mark.parametrize(
    "text",
    [
        "用户登录的时候不用输入验证码就进去了",
        "这个函数调用了两次，不用担心",
        "应用启动后而不是之前报错",
        "我用的是 mac 而不是 windows",
        "我试了改用 axios 还是不行",
        "改用什么比较好",
        "决定权在你",
        "不要用力过猛",
        "这个必须今天修好",
        "你必须先看一下日志",
        "运行后出现：参数必须为正整数",
    ],
)
def test_a_report_or_an_errand_in_chinese_is_no_decision(text):
    assert decisions(text) == []


def test_a_chinese_choice_may_follow_a_word_that_shares_its_character():
    (made,) = decisions("用户表用 Postgres，不用 MySQL")
    assert (made.chosen, made.rejected) == ("Postgres", "MySQL")


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\bbe (?!using)\w+ing", "be running", True),
        (r"\bbe (?!using)\w+ing", "be using", False),
        (r"\bwhy \w+ this", "why café this", True),
        (r"a\sb", "a\vb", True),
        (r"^then$", "now\nthen", False),
    ],
)
def test_the_quick_test_of_a_pattern_agrees_with_re(pattern, text, expected):
    assert occurs(pattern, text) is expected
