from collections import defaultdict

from helpers import read_jsonl

from tasklab.benchmarks.demo import CONTINUATIONS, Demo, read_articles
from tasklab.text.segments import opening_of


def test_only_generated_text_is_shipped():
    rows, articles = read_jsonl(CONTINUATIONS), read_articles()
    assert len(rows) == 3 * len(articles) == 900
    keys = {key for row in rows for key in row}
    assert keys == {"id", "text", "label", "model", "group", "is_cut", "settings"}
    for row in rows:
        assert row["label"] == 1
        assert opening_of(articles[int(row["group"])], 8) not in " ".join(row["text"].split())


def test_the_sides_of_an_article_match_in_length_and_whitespace():
    for rows in Demo("b").load().splits.values():
        lengths = defaultdict(set)
        for row in rows:
            assert row["text"] == " ".join(row["text"].split())
            assert row["text"].isascii()
            lengths[int(row["id"]) // 4].add(len(row["text"].split()))
        assert all(len(found) == 1 and min(found) >= 10 for found in lengths.values())


def test_a_gensim_without_the_articles_gets_one_line(cli, tmp_path, monkeypatch):
    (bare := tmp_path / "site" / "gensim-9.dist-info").mkdir(parents=True)
    (bare / "METADATA").write_text("Name: gensim\nVersion: 9\n")
    monkeypatch.syspath_prepend(bare.parent)
    assert "Install gensim==4.4.0" in cli("+experiment=tfidf_nb", fails=True)
