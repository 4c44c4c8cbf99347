from collections import defaultdict

from helpers import read_jsonl

from tasklab.data.demo import CONTINUATIONS, Demo
from tasklab.data.news import read_articles


def test_only_generated_text_and_an_index_are_shipped():
    entries, articles = read_jsonl(CONTINUATIONS), read_articles()
    assert len(entries) == 3 * len(articles) == 900
    assert {key for entry in entries for key in entry} == {"article", "model", "text"}
    assert not any(articles[entry["article"]].opening in entry["text"] for entry in entries)


def test_the_sides_of_an_article_match_in_length_and_whitespace():
    for rows in Demo("b").load().splits.values():
        lengths = defaultdict(set)
        for row in rows:
            assert row["text"] == " ".join(row["text"].split())
            assert row["text"].isascii()
            lengths[int(row["id"]) // 4].add(len(row["text"].split()))
        assert all(len(found) == 1 and min(found) >= 10 for found in lengths.values())
