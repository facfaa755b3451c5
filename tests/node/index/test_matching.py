"""A hit is checked against its text, so the check and the index must agree on every word."""

import random

import pytest
import tantivy

from memspace.node.index import matching, words
from memspace.node.index.words import parse_terms, tokens_of

VOCABULARY = """
connect connection connected happy happiness hope hoping hopping possible possibility die dying
lie lying tie tied sky skies cry cried use using agree agreed relate relational organize ugly
organization gently news a I x by id ids URL URLs HTTP HTTP2x 404 v2 utf8 sha256 3F2A
café CAFE naïve Ångström straße STRASSE süß Maße œuvre oeuvre Ærø ﬁle file İstanbul łódź
ошибка ОШИБКА ΟΔΟΣ οδός हिन्दी भाषा שָׁלוֹם كَتَبَ x² Ⓐb
getUserById getUser userId HTTPServer parseHTML PostgreSQL iOS base64Encode encode server
user get caféLatte überCool cool latte snake_case snake
python3 python Python3.12 node18 node 18 3 12 v1.2.3 ab12 ab macOS14 macOS sha 256 x86
ภาษาไทย ไทย ง่าย ພາສາ ខ្មែរ မြန်မာ
数据库 数据 连接 库 サーバー 再起動 연결 데이터 nginx
""".split()  # noqa: SIM905
GLUE = [" ", " ", " ", "", "", "_", "-", ".", "\n", "，", "'", "😀"]


def index_of(texts):
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("id", fast=True)
    builder.add_text_field("text", tokenizer_name="words")
    index = tantivy.Index(builder.build())
    index.register_tokenizer("words", words.STEMMER)
    writer = index.writer(15_000_000, 1)
    for number, text in enumerate(texts):
        document = tantivy.Document()
        document.add_unsigned("id", number)
        document.add_text("text", tokens_of(text))
        writer.add_document(document)
    writer.commit()
    index.reload()
    return index


def offered(index, term):
    tokens, searcher = term.tokens, index.searcher()
    if len(tokens) == 1:
        query = tantivy.Query.term_query(index.schema, "text", tokens[0])
    else:
        query = tantivy.Query.phrase_query(index.schema, "text", tokens)
    addresses = [address for _, address in searcher.search(query, searcher.num_docs).hits]
    return set(searcher.fast_field_values("id", addresses))


def test_a_word_is_matched_exactly_where_the_index_finds_it():
    draw = random.Random(1)
    texts = [
        words.readable("".join(draw.choice(VOCABULARY) + draw.choice(GLUE) for _ in range(4)))
        for _ in range(1000)
    ]
    index, folded = index_of(texts), list(map(matching.fold, texts))
    terms = {term for word in VOCABULARY for term in parse_terms(word) if len(term.words) == 1}
    disagreements = {}
    for term in terms:
        matched = {n for n, text in enumerate(texts) if matching.find(term, text, folded[n])}
        if differing := matched ^ offered(index, term):
            disagreements[term.text] = [(texts[n], n in matched) for n in sorted(differing)[:3]]
    assert disagreements == {}


def test_any_run_of_words_is_found_as_a_phrase_in_the_text_it_was_copied_from():
    draw = random.Random(2)
    samples = [draw.choices([*VOCABULARY, "C++", "C#", ".NET", "ASP.NET"], k=5) for _ in range(300)]
    texts = [words.readable(" ".join(sample)) for sample in samples]
    index, missed = index_of(texts), []
    for number, sample in enumerate(samples):
        (term,) = parse_terms(f'"{" ".join(sample[1:4])}"')
        matched = matching.find(term, texts[number], matching.fold(texts[number]))
        if not matched or number not in offered(index, term):
            missed.append((sample[1:4], bool(matched)))
    assert missed == []


def test_a_piece_of_a_name_counts_only_where_the_index_cuts_it():
    text = f"getUser getUser getuser {'x' * 80}User v1.2 v1 v1.2 userId user_id user, id"
    found = {
        query: [text[start:end] for start, end in matching.find(term, text, matching.fold(text))]
        for query in ("user", "1", '"user id"')
        for term in parse_terms(query)
    }
    assert found == {
        "user": ["User", "User", "user", "user", "user"],
        "1": ["1", "1"],
        '"user id"': ["userId", "user_id", "user, id"],
    }


def test_hashes_and_ids_are_not_cut_into_pieces():
    text = "cd613e30-ab12-4adf-face1-584a2265b1f5 d350431 k3f9a2xq7 x00 run1234567"
    assert tokens_of(text) == text.replace("-", " ")


@pytest.mark.parametrize("text", ["1→İstanbul café — ß", "é\u0307 İ 数据库 ✓", "नमस्ते ไทย Ǆ"])
def test_few_and_many_kinds_of_characters_fold_alike(text, monkeypatch):
    few = tokens_of(text)
    monkeypatch.setattr(words, "_FEW_CHARACTERS", 0)
    assert tokens_of(text) == few != text
