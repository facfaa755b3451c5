from datetime import timedelta

import pytest

from support.claude import START, Transcript


@pytest.fixture
def searcher(memory, home):
    """Archives each text as a prompt, and returns a search that gives the prompts it hit."""

    def archive(*texts):
        session = Transcript(home)
        for text in texts:
            session.prompt(text)
        session.save()
        memory.sync()
        return lambda query, **more: [hit.title for hit in memory.search(query, **more).hits]

    return archive


def highlighted(hit):
    return [hit.snippet[mark.start : mark.end] for mark in hit.highlights]


def test_unspaced_scripts_are_found_by_their_words(searcher):
    queries = {
        "请重启nginx然后检查数据库连接": [
            "nginx",
            "数据库",
            "连接",
            "库",
            '"数据库连接"',
            '"重启nginx"',
        ],
        "サーバーを再起動してください": ["サーバー", "再起動"],
        "ภาษาไทยง่ายมาก": ["ง่าย", '"ง่าย"', "ไทย", "อาหารไทย"],
        "ພາສາລາວງ່າຍຫຼາຍ": ["ງ່າຍ"],
        "ភាសាខ្មែរងាយស្រួល": ["ខ្មែរ"],
        "မြန်မာစာလွယ်တယ်": ["လွယ်"],
        "데이터베이스 연결을 확인": ["연결", "데이터베이스", '"데이터베이스 연결"'],
    }
    search = searcher(*queries, "ผู้ชายขายยา")
    for text, asked in queries.items():
        assert {query: search(query) for query in asked} == {query: [text] for query in asked}


def test_a_query_is_text_and_never_syntax(searcher):
    best = {
        "web-01": "ssh web-01 now",
        "std::vec": "use std::vec here",
        "--force": "push --force again",
        "a.py:12": "error at a.py:12",
        '"': 'a lone " mark',
        "NOT": "NOT today",
        "title:(x*": "title x",
        "=>": "k => v",
    }
    search = searcher(*best.values(), "web 02 and 01", "vec of std", "12 py a")
    assert {query: search(query)[0] for query in best} == best


def test_a_word_is_found_in_its_other_forms(searcher):
    texts = {
        "connecting": "two connections",
        "cafe": "CAFÉ",
        "resume\u0301": "my re\u0301sume\u0301",
        "user": "getUserById",
        "getuserbyid": "getUserById",
        "retry": "max_retry_count",
        "maxRetryCount": "max_retry_count",
        "encoder": "base64Encoder",
        "süß": "sehr süß",
        "oeuvre": "œuvre",
        "ошибка": "ОШИБКА сборки",
        "हिन्दी": "हिन्दी भाषा",
    }
    search = searcher(*dict.fromkeys(texts.values()))
    assert {query: search(query) for query in texts} == {q: [text] for q, text in texts.items()}


def test_any_word_may_match_but_a_quoted_phrase_must(searcher):
    search = searcher("connection refused by redis", "refused the connection", "redis is up", "we")
    assert search("why did we get connection refused?") == [
        "connection refused by redis",
        "refused the connection",
    ]
    assert search('"connection refused" redis') == ["connection refused by redis"]
    assert search('"refused connection"') == []
    assert search("we") == ["we"]


def test_a_phrase_that_the_index_cannot_hold_is_still_required_or_excluded(searcher):
    digest = "ab12" * 32
    search = searcher("walrus k => v", f"walrus sum {digest} ok", "walrus sum ok", "a => b")
    assert search('walrus "=>"') == ["walrus k => v"]
    assert sorted(search('"=>"')) == ["a => b", "walrus k => v"]
    for query in (f'walrus "{digest.upper()}"', f'"sum {digest} ok"', f'"{digest}"'):
        assert [title[:15] for title in search(query)] == ["walrus sum ab12"]
    assert search("walrus", exclude=["=>", f"sum {digest}"]) == ["walrus sum ok"]


def test_a_name_and_its_version_are_found_apart(searcher):
    text = "bump to v1.2.3 and python3.12 and node18"
    search = searcher(text, "other v1.2.4")
    queries = ["1.2.3", "3.12", "python", "node 18", '"node 18"', '"python 3.12"', "python3.12"]
    assert {query: search(query) for query in queries} == {query: [text] for query in queries}


def test_a_name_keeps_its_symbols(memory, searcher):
    text, bare = "we ported all the C++17 code to C# on ASP.NET", "C language and net income"
    search = searcher(text, *[bare] * 40)
    for query in ("C++", "c#", ".NET", ".net", '"C++"', '"to C# on"', "C++ C# .NET"):
        assert search(query) == [text], query
    assert highlighted(memory.search("C++ .NET").hits[0]) == ["C++", ".NET"]
    assert search("asp.net")[0] == text
    assert search('"C++ language"') == []
    assert set(search("c", exclude=["C++"], limit=50)) == {bare}


def test_a_word_deep_in_a_turn_is_found_and_its_ref_leads_there(memory, home):
    session = Transcript(home).prompt("check everything")
    for number in range(200):
        needle = "quokka" if number == 150 else "fine"
        session.tool("Read", {"n": number}, f"{'line ' * 80}{needle}{' line' * 80}")
    session.save()
    memory.sync()
    (hit,) = memory.search("quokka").hits
    assert (hit.kind, highlighted(hit)) == ("tool_result", ["quokka"])
    assert len(hit.snippet) < 300
    (part,) = memory.show(hit.ref).records[0].parts
    assert "quokka" in part.text


def test_every_kind_of_work_is_searched_and_a_log_does_not_drown_a_prompt(memory, home):
    session = Transcript(home).title("gnu").prompt("ant").thinking("bee").command("cat", "dog")
    session.edit("fox.py", "old", "eel").reply("hen")
    session.prompt("logs").command("tail", "ant and other noise\n" * 2 + "noise\n" * 500).save()
    memory.sync()
    kinds = {"ant": "prompt", "bee": "thinking", "cat": "command", "dog": "output", "eel": "edit"}
    kinds |= {"fox.py": "edit", "hen": "reply", "gnu": None}
    assert {word: memory.search(word).hits[0].kind for word in kinds} == kinds


def test_searching_for_something_does_not_bury_it(memory, home):
    explanation = "The quokka timeout comes from the proxy, which closes idle connections."
    Transcript(home, "real").prompt("why does it hang?").reply(explanation).save()
    for number in range(5):
        session = Transcript(home, f"echo{number}", start=START + timedelta(days=1)).prompt("look")
        session.tool("mcp__memspace__memory_search", {"query": "quokka timeout"}, explanation)
        session.command("cd api && memspace search quokka timeout | head", explanation).save()
    memory.sync()
    assert [hit.session_id for hit in memory.search("quokka timeout").hits] == ["real"]


def test_long_prompts_that_quote_a_session_do_not_outrank_it(memory, home):
    explanation = "The quokka timeout comes from the proxy."
    Transcript(home, "real").prompt("why does it hang?").reply(explanation).save()
    quoting = f"Summarise these logs. {'step done ' * 1500}{explanation}{' step done' * 1500}"
    for number in range(50):
        Transcript(home, f"echo{number}", start=START + timedelta(days=1)).prompt(quoting).save()
    memory.sync()
    assert memory.search("quokka timeout").hits[0].session_id == "real"
    assert memory.search("quokka", kinds="prompt").hits[0].kind == "prompt"


def test_a_filter_finds_the_one_match_behind_many_better_hits(memory, home):
    session = Transcript(home).prompt("first").tool("Fetch", {"url": "zebra E1234"}, "")
    for _ in range(120):
        session.prompt("zebra zebra").command("zebra").tool("Fetch", {"url": "other"}, "")
    session.save()
    memory.sync()
    for narrowed in ({"kinds": "tool_call"}, {"regex": r"E\d{4}"}):
        assert [hit.title for hit in memory.search("zebra", limit=1, **narrowed).hits] == ["first"]
    assert highlighted(memory.search(regex=r"E\d{4}", limit=1).hits[0]) == ["E1234"]


def test_what_a_search_leaves_out_is_said(memory, searcher):
    searcher("zebra")
    assert "not searchable" in memory.search("zebra", kinds="context").devices[0].note
    assert "first 64 words" in memory.search(" ".join(f"w{n}" for n in range(99))).devices[0].note


def test_an_index_that_is_behind_says_so_beside_other_notes(memory, searcher, monkeypatch):
    searcher("zebra")
    behind = memory.history.index.snapshot()
    behind.position = behind.position._replace(sequence=0)
    monkeypatch.setattr(memory.history.index, "snapshot", lambda: behind)
    note = memory.search("zebra", kinds="context").devices[0].note
    assert "not searchable" in note and "some records may be missing" in note
