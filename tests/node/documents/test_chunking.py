"""Text in, chunks out."""

import random

import pytest

from memspace.node.documents.chunking import LONGEST_CHUNK, chunk
from memspace.node.documents.indexing import text_of
from memspace.privacy.redactor import Redactor
from support.fake_secrets import password, random_text

BODY = "  const total = items.reduce((sum, item) => sum + item.price, 0);\n" * 4


def cut(name, text):
    return chunk(name, text, Redactor())[0]


def prose(seed, paragraphs):
    draw = random.Random(seed)
    words = ["queue", "retry", "order", "café", "ledger", "\n", "# not", "}", "```"]
    return [" ".join(draw.choices(words, k=draw.choice([3, 9, 20]))) for _ in range(paragraphs)]


@pytest.mark.parametrize(
    ("name", "text", "spans"),
    [
        ("a.md", "# A\n\n## B\nb\n```\n# no\n```\n\nC\n---\nc\n", [(1, 7), (9, 11)]),
        ("a.md", "---\n# no\nk: v\n---\n# A\na\n", [(1, 4), (5, 6)]),
        ("a.md", "# A\n- ```\n  # no\n  ```\n> # no\n\n    # no\n# B\nb\n", [(1, 7), (8, 9)]),
        ("a.rst", "===\nTop\n===\n\nt\n\nSub\n~~~\ns\n", [(1, 5), (7, 9)]),
        ("a.py", "import a\n# why\n@b\ndef c():\n\n    '\\d'\nd = 1\n", [(1, 1), (2, 6), (7, 7)]),
        ("a.py", "print 'old'\n", [(1, 1)]),
        (
            "a.js",
            f"let a\n\nlet b\n\nf() {{\n{BODY}\n{BODY}\n}}\n\ng()",
            [(1, 3), (5, 16), (18, 18)],
        ),
        ("a.txt", f"{BODY}\n{BODY}", [(1, 4), (6, 9)]),
        ("a.md", "", []),
    ],
)
def test_cuts_follow_the_structure(name, text, spans):
    assert [(c.first_line, c.last_line) for c in cut(name, text)] == spans


def test_a_long_class_is_cut_between_its_methods():
    body = "        total = 1 + 2 + 3 + 4\n\n" * 10
    chunks = cut("a.py", "class A:\n" + "".join(f"    def m{n}():\n{body}" for n in range(30)))
    assert len(chunks) > 3 and all(c.text.startswith("    def") for c in chunks[1:])


@pytest.mark.parametrize("name", ["a.md", "a.rst", "a.py", "a.go", "a.txt"])
def test_chunks_are_bounded_lose_nothing_and_lie_where_they_say(name):
    text = "\n\n".join([*prose(name, 300), "word " * 2000, "字" * 5000])
    lines, chunks = text.split("\n"), cut(name, text)
    assert "".join("".join(c.text for c in chunks).split()) == "".join(text.split())
    for piece in chunks:
        assert len(piece.text) <= LONGEST_CHUNK
        assert piece.text in "\n".join(lines[piece.first_line - 1 : piece.last_line])


def test_an_edit_leaves_the_far_cuts_alone():
    paragraphs = prose(1, 400)
    before = {c.text for c in cut("a.txt", "\n\n".join(paragraphs))}
    after = {c.text for c in cut("a.txt", "\n\n".join(["A new opening.", *paragraphs]))}
    assert len(before) > 10 and len(before - after) <= 2


def test_the_whole_file_is_masked_and_its_lines_stay_true():
    rows = [random_text(64, seed) for seed in range(60)]
    key = "\n".join(
        ["-----BEGIN RSA PRIVATE" + " KEY-----", *rows, "-----END RSA PRIVATE KEY-----"]
    )
    text = f"# A\nlog in with {password()}\n{key}\n# B\nDB_PASSWORD={password()}\n"
    chunks = cut("a.md", text)
    assert not any(secret in c.text for c in chunks for secret in (password(), *rows))
    assert chunks[-1].first_line == text.split("\n").index("# B") + 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_how_a_file_was_saved_makes_no_difference(encoding):
    text = "# Café\n\nOpen at nine.\n"
    assert text_of(text.replace("\n", "\r\n").encode(encoding)) == text


def test_binary_data_is_not_text():
    noise = random.Random(0).randbytes(4000)
    assert text_of(noise) is text_of(noise.replace(b"\0", b"")) is text_of(bytes(100)) is None
