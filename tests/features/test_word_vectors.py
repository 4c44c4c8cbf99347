import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import as_dataset

from tasklab import UserError
from tasklab.context import using
from tasklab.detectors import components
from tasklab.features.glove import Glove, Objective, cooccurrences
from tasklab.features.ngram import Ngram, windows_of
from tasklab.features.tokenising import UNKNOWN, split_words, tokenise

VECTORS = {
    "the": [1.0, 0.0, 0.5],
    "cat": [0.0, 2.0, 1.0],
    "sat": [1.0, 1.0, -1.0],
    "dog": [3.0, 0.0, 1.0],
}
TEXT = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in VECTORS.items())


def fitted(extractor, texts):
    components.describe(extractor)
    extractor.fit(as_dataset([{"id": n, "text": t, "label": 0} for n, t in enumerate(texts)]))
    return extractor


def test_sif_equals_a_hand_computation():
    Path("v.txt").write_text(TEXT)
    glove = fitted(Glove(source="v.txt", sif_a=0.1), ["The cat sat", "the the zebra"])
    the, cat, sat, dog = map(np.array, VECTORS.values())
    # Six training words: "the" is 3 of them, "cat" and "sat" 1 each, and "dog" none.
    of_the, of_cat = 0.1 / (0.1 + 3 / 6), 0.1 / (0.1 + 1 / 6)
    train = np.array([(of_the * the + of_cat * cat + of_cat * sat) / 3, of_the * the])
    first = np.linalg.svd(train)[2][0]
    mean = (1.0 * dog + of_the * the) / 2
    expected = [mean - (mean @ first) * first, [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(
        glove.transform(["dog unknown THE", "zebra", ""]), expected, atol=1e-6
    )


def test_plain_mean():
    Path("v.txt").write_text(TEXT)
    glove = fitted(Glove(source="v.txt", pooling="mean"), ["the cat"])
    assert glove.transform(["cat dog zebra"]).tolist() == [[1.5, 1.0, 1.0]]


def test_files_in_every_form_give_the_same_vectors():
    Path("plain.txt").write_text(TEXT)
    Path("windows.txt").write_bytes((TEXT + "\n").replace("\n", "\r\n").encode("utf-8-sig"))
    Path("header.txt").write_text("4 3\n" + TEXT)
    Path("repeated.txt").write_text(TEXT + "cat 9 9 9\n")
    Path("v.txt.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile("v.zip", "w") as archive:
        archive.writestr("glove.6B.3d.txt", TEXT)
        archive.writestr("glove.6B.13d.txt", "the " + "1 " * 13)
    for source in ("plain.txt", "windows.txt", "header.txt", "repeated.txt", "v.txt.gz", "v.zip"):
        glove = fitted(Glove(source=source, dim=3, pooling="mean"), ["the"])
        assert glove.transform(list(VECTORS)).tolist() == list(VECTORS.values()), source


@pytest.mark.parametrize(
    ("content", "dim", "message"),
    [
        (TEXT, 300, "glove.dim is 300.* 3 dimensions"),
        ("not vectors at all\n", None, "not a file of word vectors"),
        ("", None, "not a file of word vectors"),
        (TEXT + "cut 1.0 2.0", None, "not a file of word vectors"),
        (TEXT + "cut 1.0", None, "not a file of word vectors"),
    ],
)
def test_wrong_vector_files_are_refused(content, dim, message):
    Path("v.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        Glove(source="v.txt", dim=dim).prepare()


def test_words_are_split_as_in_the_glove_vocabulary():
    expected = ["she", "does", "n't", "(", "it", "'s", "42", ")", "!", "\u4e2d", "\u6587"]
    assert split_words("She doesn\u2019t (it's 42)! \u4e2d\u6587") == expected


def test_cooccurrences_are_weighted_by_distance_and_stay_inside_a_text():
    counts = cooccurrences([np.array([0, 1, UNKNOWN, 2]), np.array([0])], size=3, window=2)
    assert counts.toarray().tolist() == [[0, 1, 0], [1, 0, 0.5], [0, 0.5, 0]]


def test_glove_gradients_are_those_of_the_published_objective():
    counts = cooccurrences([np.random.default_rng(0).integers(9, size=40)], size=9, window=2)
    words, contexts = torch.randn(2, 9, 5, generator=torch.Generator().manual_seed(0))
    loss, *gradients = Objective(counts, x_max=2)(words, contexts)

    dense = torch.from_numpy(counts.toarray())
    words.requires_grad_(), contexts.requires_grad_()
    fit = words[:, :-1] @ contexts[:, :-1].T + words[:, -1:] + contexts[:, -1]
    terms = (dense / 2).clamp(max=1) ** 0.75 * (fit - dense.clamp(min=1e-9).log()) ** 2
    terms[dense > 0].sum().backward()
    assert loss == pytest.approx(terms[dense > 0].sum().item(), rel=1e-5)
    torch.testing.assert_close(gradients, [words.grad, contexts.grad], atol=1e-4, rtol=1e-4)


def test_ngram_windows_predict_every_word_and_cross_no_text():
    windows, usable = windows_of([np.array([0, UNKNOWN]), np.array([1])], size=2, n=2)
    assert windows[usable].tolist() == [[3, 3, 0], [3, 0, 2], [3, 3, 1]]


@pytest.mark.parametrize(
    "extractor",
    [
        Glove(source="trained", dim=16, pooling="mean"),
        Ngram(n=2, dim=16, batch_size=64, pooling="mean"),
    ],
    ids=["glove", "ngram"],
)
def test_trained_vectors_put_words_of_one_topic_together(extractor):
    topics = [[f"{letter}{n}" for n in range(8)] for letter in "abc"]
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.choice(topics[n % 3], 60)) for n in range(120)]
    vectors = fitted(extractor, texts).transform([word for topic in topics for word in topic])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 9 * np.eye(24)).argmax(axis=1)
    assert (nearest // 8 == np.arange(24) // 8).all()


def test_vectors_do_not_depend_on_texts_that_were_only_tokenised(tmp_path):
    texts = ["a b c a b c d", "c b a d d d e"] * 3
    results = []
    for earlier in ([], ["z e d c y"]):
        with using(memo={}, cache_dir=tmp_path / str(len(earlier))):
            tokenise(earlier)
            results.append(fitted(Glove(source="trained", dim=4), texts).transform(texts))
    np.testing.assert_array_equal(*results)


def test_a_token_cap_is_kept_and_noted():
    assert tokenise(["a b c"] * 10).sample(7, seed=0).size == 7
    notes = []
    with using(note=notes.append):
        fitted(Ngram(dim=4, max_tokens=20), ["a b c"] * 10)
    assert "sample of 20 tokens" in notes[0]


def test_odd_tokens_cost_only_themselves(tmp_path):
    lines = [
        b"ban 1 2",
        b". . . 3 4",
        b"at name@domain.com 3 4",
        b"\xc2\x85 5 6",
        b" 7 8",
        b"caf\xe9 1 1",
    ]
    (file := tmp_path / "odd.txt").write_bytes(b"\n".join([*lines, b"den 9 10"]))
    vectors, _ = Glove(source=str(file)).pretrained()
    assert [vectors.table[vectors.vocabulary[w]].tolist() for w in ("ban", "den")] == [
        [1, 2],
        [9, 10],
    ]
