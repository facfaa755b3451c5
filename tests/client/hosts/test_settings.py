"""Edits to JSONC and TOML, on files of every layout."""

import json
import random
import tomllib
from pathlib import Path

import pytest

from memspace.client.hosts import jsonc
from memspace.client.hosts.files import Unusable
from memspace.client.hosts.settings import Settings

ENTRY = {"command": "/opt/a b/é", "args": ["mcp", "serve"], "env": {"A": "c:\\d"}}
TEXTS = ["", "a", "http://x/*y*/", '",}', "\\", "// no", "[,", "é\u2028"]


def some_value(chance, depth=0):
    kind = chance.randrange(4 if depth < 3 else 2)
    size = range(chance.randrange(3))
    if kind == 2:
        return [some_value(chance, depth + 1) for _ in size]
    if kind == 3:
        return {chance.choice(TEXTS): some_value(chance, depth + 1) for _ in size}
    return chance.choice(TEXTS if kind else [1, -2.5, True, None])


def written(chance, value):
    """With spaces, comments and trailing commas wherever they may stand."""

    def gap():
        return chance.choice(["", "", " ", "\n  ", "\n\t", ' // "a", }\n', "/* ] // */", "/*\n*/"])

    if isinstance(value, dict):
        ends = "{}"
        items = [f"{json.dumps(k)}{gap()}:{gap()}{written(chance, v)}" for k, v in value.items()]
    elif isinstance(value, list):
        ends, items = "[]", [written(chance, item) for item in value]
    else:
        return json.dumps(value, ensure_ascii=False)
    last = chance.choice(["", ","]) if items else ""
    return ends[0] + ",".join(gap() + item + gap() for item in items) + last + gap() + ends[1]


@pytest.mark.parametrize("keys", [("servers", "memspace"), ("list", 2)])
def test_adding_to_any_jsonc_and_removing_again_gives_back_its_bytes(keys):
    chance = random.Random(7)
    for _ in range(300):
        values = {"x": some_value(chance), "servers": {"a": some_value(chance)}, "list": [1, {}]}
        text = written(chance, values)
        assert jsonc.load(text) == values
        data = chance.choice([b"", b"\xef\xbb\xbf"]) + text.encode()
        data = data.replace(b"\n", chance.choice([b"\n", b"\r\n"]))
        settings = Settings(Path("a.json"), data)
        settings.put(keys, ENTRY)
        settings = Settings(Path("a.json"), settings.data())
        assert settings.get(*keys) == ENTRY
        settings.drop(keys)
        assert settings.data() == data


def test_removing_any_member_keeps_the_others():
    chance = random.Random(8)
    for _ in range(300):
        values = {name: some_value(chance) for name in "abc"[: chance.randint(1, 3)]}
        text, gone = written(chance, values), chance.choice(list(values))
        del values[gone]
        assert jsonc.load(jsonc.drop(text, (gone,))) == values


@pytest.mark.parametrize("indent", [2, 4, "\t"])
@pytest.mark.parametrize("servers", [{}, {"a": {"b": []}}])
def test_an_entry_is_laid_out_like_its_neighbours(indent, servers):
    before = json.dumps({"servers": servers, "z": 1}, indent=indent)
    after = {"servers": servers | {"memspace": ENTRY}, "z": 1}
    expected = json.dumps(after, indent=indent, ensure_ascii=False)
    assert jsonc.put(before, ("servers", "memspace"), ENTRY) == expected


@pytest.mark.parametrize("text", ["{,}", '{"a": 1,,}', '{"a": 1} /* open', "{'a': 1}", "[]", "{"])
def test_what_is_not_a_jsonc_object_is_refused(text):
    with pytest.raises(Unusable):
        Settings(Path("a.json"), text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "m"  # mine\n',
        '[servers.a]\ncommand = "a"\n\n# about b\n[b]\nc = """\n[x]\n"""\n# the end\n',
        '[servers.a]\nx = 1\n[b]\n[servers.c]\ny = 2\n[servers.a.env]\nK = "v"\n',
        'servers.a.command = "a"\n',
        'servers = {a = {command = "a"}}\n',
    ],
)
def test_toml_keeps_its_other_values_and_comments(text):
    settings = Settings(Path("a.toml"), text.encode())
    settings.put(("servers", "memspace"), ENTRY)
    settings.put(("servers", "memspace", "env", "B"), "b")
    assert tomllib.loads(settings.data().decode())["servers"]["memspace"]["env"]["B"] == "b"
    settings.drop(("servers", "memspace"))
    assert settings.data().decode() == text


def test_removing_a_toml_table_keeps_the_comment_above_the_next():
    text = b'a = 1\n\n[s."memspace"]\nc = 1\n\n[s.memspace.env]\nK = "v"\n\n# about b\n[b]\n'
    settings = Settings(Path("a.toml"), text)
    settings.drop(("s", "memspace"))
    assert settings.data() == b"a = 1\n\n# about b\n[b]\n"


@pytest.mark.parametrize(
    "header",
    [
        "[s.memspace.tools.memory_search]",
        "[s.memspace.my-tools . 'a.b'.\"c ] d\"]  # mine",
        "[[s.memspace.tools.rules]]",
    ],
)
@pytest.mark.parametrize("between", ["", "\n[b]\nc = 1\n"])
def test_removing_a_toml_table_takes_its_tables_at_any_depth(header, between):
    text = f"a = 1\n\n[s.memspace]\nc = 1\n{between}\n{header}\nk = 1\n"
    settings = Settings(Path("a.toml"), text.encode())
    settings.drop(("s", "memspace"))
    assert tomllib.loads(settings.data().decode()) == tomllib.loads(f"a = 1\n{between}")


def test_a_toml_table_that_would_stay_behind_is_refused():
    text = b'[s.memspace]\nc = 1\n[s."mem\\u0073pace".tools]\nk = 1\n'
    with pytest.raises(Unusable, match="cannot be removed"):
        Settings(Path("a.toml"), text).drop(("s", "memspace"))
