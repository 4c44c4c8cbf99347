"""`tasklab compare`: its report, and every section but those that count words."""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import mul
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale, normalize
from sklearn.svm import LinearSVC

from tasklab.context import using
from tasklab.data.corpus import hold_out, partition
from tasklab.data.names import label_key
from tasklab.data.rows import Row, column, numbers, take, to_dataset
from tasklab.data.task import BINARY
from tasklab.errors import UserError, require, require_extra
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.features.encoder import Encoder, encode
from tasklab.features.glove import Glove, train_glove
from tasklab.features.sbert import Sbert
from tasklab.features.tfidf import Tfidf
from tasklab.features.tokenising import Tokenised, tokenise
from tasklab.heads.naive_bayes import NaiveBayes
from tasklab.heads.svm import Svm
from tasklab.heads.xgboost import Xgboost
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import config_of
from tasklab.reports.table import Table, percent, render_page, show_rate
from tasklab.text.segments import count_words
from tasklab.tools import argument, option
from tasklab.tools.compare.frequencies import grammar, roget
from tasklab.tools.compare.sides import (
    DEMOS,
    SECTIONS,
    Absent,
    Options,
    Section,
    Sides,
    read_corpus,
)
from tasklab.tools.outputs import COMPARISON, COMPARISON_PAGE, check_output, require_folder
from tasklab.util.console import printable, progress, say
from tasklab.util.files import write_json, write_text
from tasklab.util.settings import check_settings

FORMAT = 1
_EXTRA = ("roget", "sacrebleu", "textblob")
_BLEU_ORDERS = (1, 2, 3, 4)
_COSINE_BINS = np.linspace(-0.2, 1, 25)
_NEIGHBOURS = 10
_MOST_WORDS = 2000
# On each side, and so about half as often in each half.
_LEAST_COUNT = 10
_TRAINING: Any = {"dim": 50, "window": 5, "x_max": 10.0, "steps": 50, "learning_rate": 0.05}
_CONTEXT_WORDS = 10_000
# So that a large corpus takes minutes.
_MOST_TOKENS = 2_000_000
_HEADS = {"SVM": Svm, "Naive Bayes": NaiveBayes, "XGBoost": Xgboost}
_TEST_SHARE = 0.25
_FEWEST_TEXTS = 10
_FEWEST_FEATURES = 4
_LISTED_WORDS = 15
_RATINGS = ("accuracy", "clarity", "native_likeness")


@dataclass(frozen=True, kw_only=True)
class Compare(Options):
    file: str = argument("FILE", f"rows with a label or a model; or {' or '.join(DEMOS)}")
    output: Path = option("the folder for the report", required=True, metavar="DIR")

    def main(self) -> None:
        report = _compare(self.file, self.output, self)
        absent = [f"No section {name}. {reason}" for name, reason in report["absent"].items()]
        for line in (*report["findings"], *absent, f"Page: {self.output / 'compare.html'}"):
            print(printable(line))


def _compare(file: str, folder: Path, options: Options) -> dict[str, Any]:
    """Writes compare.json and its page, and returns what the first holds."""
    require_extra("compare", "compare", *_EXTRA)
    require_folder(folder)
    check_output(folder / "compare.json", COMPARISON, file)
    check_output(folder / "compare.html", COMPARISON_PAGE, file)
    check_settings(options, "--")
    corpus = read_corpus(file, options.column, [*_RATINGS, "case", "case_pair"], options.human)
    needs_texts = set(options.sections) != {"quality"}
    require(
        not needs_texts or any(row.text for row in corpus),
        f"{file} has no texts. Name their column (--column text=NAME), or ask only for "
        "--sections quality.",
    )
    sides = Sides.choose(corpus, options.sides, needed=needs_texts)
    sections, absent = _measure(corpus, sides, options)
    medians = [float(np.median(list(map(count_words, texts)) or 0)) for texts in sides.texts]
    summary = {
        "format": FORMAT,
        "file": Path(printable(file)).name,
        "seed": options.seed,
        "sides": [
            {"name": name, "texts": len(texts), "median_words": median}
            for name, texts, median in zip(sides.names, sides.texts, medians, strict=True)
        ],
        "pairs": len(sides.pairs),
        "findings": [line for section in sections.values() for line in section.findings],
        "absent": absent,
    }
    report = summary | {"sections": {name: section.figures for name, section in sections.items()}}
    values = summary | {"sections": sections, "titles": SECTIONS, "nonce": secrets.token_hex(16)}
    write_json(folder / "compare.json", report)
    write_text(folder / "compare.html", render_page(Path(__file__).with_suffix(".html"), **values))
    return report


def _measure(
    corpus: list[Row], sides: Sides, options: Options
) -> tuple[dict[str, Section], dict[str, str]]:
    """The sections, and the reason for each that is absent."""
    of_texts = {f.__name__: f for f in (grammar, bleu, roget, neighbours, meaning, classifiers)}
    sections, absent = {}, {}
    with using(seed=options.seed):
        # A wrong file of vectors or a wrong rating is to be named before the long work.
        if options.glove:
            Glove(source=options.glove).pretrained()
        for name in sorted(dict.fromkeys(options.sections), key=lambda name: name != "quality"):
            say(SECTIONS[name])
            try:
                if name == "quality":
                    sections[name] = quality(corpus, options.weights)
                else:
                    sections[name] = of_texts[name](sides, options)
            except Absent as reason:
                absent[name] = str(reason)
    return {name: sections[name] for name in SECTIONS if name in sections}, absent


def bleu_scores(references: Sequence[str], answers: Sequence[str]) -> list[float]:
    """Corpus BLEU up to each order, from one count of the n-grams."""
    from sacrebleu.metrics import BLEU

    # Without `force`, a warning says that texts which end in " ." may be tokenised already.
    full = BLEU(force=True).corpus_score(answers, [references])
    lengths = full.sys_len, full.ref_len
    return [
        BLEU.compute_bleu(full.counts[:n], full.totals[:n], *lengths, "exp", None, False, n).score
        for n in _BLEU_ORDERS
    ]


def bleu(sides: Sides, options: Options) -> Section:
    references, answers = zip(*sides.shuffled_pairs(options.seed), strict=True)
    paired = bleu_scores(references, answers)
    unrelated = bleu_scores(references, answers[1:] + answers[:1])
    finding = (
        f"Paired answers score BLEU-1 {paired[0]:.1f} and BLEU-4 {paired[3]:.1f} of 100. Answers "
        f"paired at random score {unrelated[0]:.1f} and {unrelated[3]:.1f}."
    )
    figures = {"paired": paired, "at_random": unrelated}
    rows = [[k.replace("_", " "), *(f"{s:.1f}" for s in v)] for k, v in figures.items()]
    title = f"{len(answers):,} pairs, with {sides.names[0]} as the reference"
    headers = ["", *(f"BLEU-{n}" for n in _BLEU_ORDERS)]
    return Section([finding], figures, [Table(headers, rows, title)])


def neighbours(sides: Sides, options: Options) -> Section:
    """Overlaps are between halves, so that equally little text stands behind each of them."""
    both = tokenise([*sides.texts[0], *sides.texts[1]])
    side_of = np.repeat([0, 1], [len(texts) for texts in sides.texts])
    half_of = partition(side_of, np.concatenate(sides.units), (0.5, 0.5), options.seed)

    def part(chosen: np.ndarray) -> Tokenised:
        texts = [text for text, is_in in zip(both.texts, chosen, strict=True) if is_in]
        return Tokenised(texts, both.words).sample(_MOST_TOKENS, options.seed)

    wholes = [part(side_of == side) for side in (0, 1)]
    common = [whole.commonest(len(both.words), _LEAST_COUNT) for whole in wholes]
    words = [w for w in common[0] if w in common[1] and w.isalpha() and w not in ENGLISH_STOP_WORDS]
    words = words[:_MOST_WORDS]
    halves = [part((side_of == side) & (half_of == half)) for side in (0, 1) for half in (0, 1)]
    if len(words) < 3 * _NEIGHBOURS or not all(half.size for half in halves):
        raise Absent(f"Too few words ({len(words)}) occur {_LEAST_COUNT} times on both sides.")
    listed = dict.fromkeys([*words, *both.commonest(_CONTEXT_WORDS, 3)])
    rows = both.rows_in({word: row for row, word in enumerate(listed)})

    def trained(texts: Tokenised) -> dict[str, list[str]]:
        tokens = [rows[text] for text in texts.texts]
        table = train_glove(tokens, len(listed), options.seed, **_TRAINING)
        return _nearest(words, table[: len(words)])

    def overlap(first: dict[str, list[str]], second: dict[str, list[str]]) -> np.ndarray:
        return np.array([len({*first[word]} & {*second[word]}) / _NEIGHBOURS for word in words])

    size = min(half.size for half in halves)
    a1, a2, b1, b2 = (trained(half.sample(size, options.seed)) for half in halves)
    within = (overlap(a1, a2) + overlap(b1, b2)) / 2
    between = (overlap(a1, b2) + overlap(a2, b1)) / 2
    columns = [(name, trained(whole)) for name, whole in zip(sides.names, wholes, strict=True)]
    if options.glove:
        vectors, _ = Glove(source=options.glove).pretrained()
        known = [word for word in words if word in vectors.vocabulary]
        table = vectors.table[[vectors.vocabulary[word] for word in known]]
        columns.append(("pretrained", _nearest(known, table) if known else {}))
    entries = [
        {
            "word": words[row],
            "within": float(within[row]),
            "between": float(between[row]),
            "neighbours": [nearest.get(words[row], []) for _, nearest in columns],
        }
        for row in np.argsort(between - within, kind="stable")
    ]
    widest = ", ".join(str(entry["word"]) for entry in entries[:5])
    finding = (
        f"A word keeps {between.mean():.0%} of its {_NEIGHBOURS} nearest neighbours from one side "
        f"to the other, and {within.mean():.0%} between two halves of one side. The gap is widest "
        f"for {widest}; single words are not tested."
    )
    figures = {"within": float(within.mean()), "between": float(between.mean())}
    names = [name for name, _ in columns]
    return Section([finding], figures | {"columns": names, "words": entries})


def _nearest(words: list[str], vectors: np.ndarray) -> dict[str, list[str]]:
    unit = normalize(vectors)
    similarity = unit @ unit.T - 3 * np.eye(len(unit))
    order = np.argsort(-similarity, axis=1, kind="stable")[:, :_NEIGHBOURS]
    return dict(zip(words, np.array(words)[order].tolist(), strict=True))


def meaning(sides: Sides, options: Options) -> Section:
    """How alike paired answers are to SBERT, and to each layer of BERT."""
    first, second = zip(*sides.shuffled_pairs(options.seed), strict=True)
    texts = [*first[: options.sbert_pairs], *second[: options.sbert_pairs]]
    fetch_model(options.sbert, None, "--sbert")  # So that an error names the option.
    cosines = _cosines(Sbert(options.sbert).transform(texts))
    sbert: dict[str, Any] = {name: float(values.mean()) for name, values in cosines.items()}
    sbert |= {"pairs": len(texts) // 2, "bins": _COSINE_BINS.round(2).tolist()}
    sbert["counts"] = {
        name: np.histogram(values.clip(*_COSINE_BINS[[0, -1]]), _COSINE_BINS)[0].tolist()
        for name, values in cosines.items()
    }

    model = fetch_model(options.bert, None, "--bert")
    Encoder(options.bert).prepare()
    texts = [*first[: options.bert_pairs], *second[: options.bert_pairs]]
    values = encode(model, texts, "layers", Encoder.max_length, "float32", "encoder")
    # By layer, of which the first is the embeddings.
    states = values.reshape(len(texts), -1, config_of(model, "--bert").hidden_size).swapaxes(0, 1)
    layers = [{k: float(v.mean()) for k, v in _cosines(layer).items()} for layer in states]
    tsne = TSNE(perplexity=min(30, (len(texts) - 1) / 3), random_state=options.seed)
    maps = [
        minmax_scale(tsne.fit_transform(normalize(layer))).tolist()
        for layer in progress(states, desc="t-SNE", unit=" layers")
    ]
    finding = (
        f"In meaning, paired answers have a mean SBERT cosine of {sbert['paired']:.2f}. Answers "
        f"paired at random have {sbert['at_random']:.2f}."
    )
    rows = [[n, *(f"{mean:.3f}" for mean in means.values())] for n, means in enumerate(layers)]
    table = Table(["layer", "paired", "at random"], rows, "Mean cosine at each layer")
    figures = {"sbert": sbert, "layers": layers, "layer_pairs": len(texts) // 2}
    return Section([finding], figures, [table], maps)


def _cosines(vectors: np.ndarray) -> dict[str, np.ndarray]:
    """Of the first half of the rows with the second: in step, and out of step."""
    first, second = np.split(normalize(vectors.astype(np.float64)), 2)
    shifted = np.roll(second, 1, axis=0)
    return {"paired": (first * second).sum(axis=1), "at_random": (first * shifted).sum(axis=1)}


def classifiers(sides: Sides, options: Options) -> Section:
    """How well words alone tell the sides apart, and which words do it."""
    if min(map(len, sides.rows)) < _FEWEST_TEXTS:
        raise Absent(f"It needs {_FEWEST_TEXTS} texts on each side.")
    rows = to_dataset([replace(r, label=n) for n, side in enumerate(sides.rows) for r in side])
    labels, units = numbers(rows, "label"), numbers(rows, "unit")
    tfidf = Tfidf(max_n=1, content_words_only=True)
    try:
        train, test = hold_out(labels, units, _TEST_SHARE, options.seed, "A share")
        tfidf.fit(take(rows, train))
        features = tfidf.transform(column(rows, "text"))
        heads: dict[str, Any] = {name: head() for name, head in _HEADS.items()}
        for head in heads.values():
            head.fit(features[train], take(rows, train))
    except UserError as error:
        raise Absent(f"There is too little to learn from. {error}") from error
    gold, accuracy = GoldRows(labels[test], units[test]), {}
    for name, head in heads.items():
        predicted = Predictions(head.predict_proba(features[test]).argmax(1))
        accuracy[name] = assess(BINARY, gold, predicted, intervals=["accuracy"]).rate("accuracy")
    majority = float(np.bincount(labels[test]).max() / len(test))

    curve: list[dict[str, float]] = []
    words: dict[str, list[str]] = {}
    left = np.arange(features.shape[1])
    while not curve or len(left) >= _FEWEST_FEATURES:
        svm = LinearSVC(random_state=options.seed).fit(features[train][:, left], labels[train])
        for name, signed in zip(sides.names, (-svm.coef_[0], svm.coef_[0]), strict=True):
            strongest = np.argsort(-signed, kind="stable")[:_LISTED_WORDS]
            words.setdefault(name, [tfidf.terms[left[n]] for n in strongest if signed[n] > 0])
        score = float(svm.score(features[test][:, left], labels[test]))
        curve.append({"features": len(left), "accuracy": score})
        left = np.sort(left[np.argsort(-np.abs(svm.coef_[0]), kind="stable")[: len(left) // 2]])

    examples = "".join(f" For {name}: {', '.join(top[:5])}." for name, top in words.items() if top)
    svm_accuracy = accuracy["SVM"]["value"] or 0
    finding = (
        f"From content words alone, a linear SVM names the side of {percent(svm_accuracy)}% "
        f"of {len(test):,} held-out texts; always guessing one side gives {percent(majority)}%."
    )
    scores = [[name, show_rate(rate)] for name, rate in accuracy.items()]
    removal = [[step["features"], percent(step["accuracy"])] for step in curve]
    telling = [list(pair) for pair in zip(*words.values(), strict=False)]
    return Section(
        [finding + examples],
        {"accuracy": accuracy, "majority": majority, "removal": curve, "words": words},
        [
            Table(["", "accuracy [95%]"], scores, "Held-out accuracy, %"),
            Table(["words", "accuracy, %"], removal, "The SVM as its weakest words go"),
            Table(list(words), telling, "The words that matter most"),
        ],
    )


def quality(corpus: list[Row], weights: list[float]) -> Section:
    """The Spontaneous Quality and Reference Test scores of Ogundare and Quiros Araya (2023)."""
    rated = defaultdict(list)
    for row in corpus:
        if any(row.extras.get(name) is not None for name in _RATINGS):
            rated[str(row.model)].append(row)
    if not rated:
        raise Absent(f"No row has ratings in the columns {', '.join(_RATINGS)}.")
    writers, findings, table = {}, [], []
    for name, rows in sorted(rated.items()):
        scores = [sum(map(mul, weights, _ratings(row))) for row in rows]
        mean, pairs = fmean(scores), _reference_test(rows, scores)
        test = fmean(pairs) if pairs else None
        writers[name] = {"rows": len(rows), "sq": mean, "case_pairs": len(pairs), "rt": test}
        shown = "-" if test is None else f"{test:.3f}"
        table.append([name, len(rows), f"{mean:.3f}", len(pairs), shown])
        findings.append(f"{name} {mean:.2f}")
    headers = ["writer", "rated rows", "Spontaneous Quality", "pairs of cases", "Reference Test"]
    return Section(
        [f"Rated quality, out of 1: {', '.join(findings)}."],
        {"weights": dict(zip(_RATINGS, weights, strict=True)), "writers": writers},
        [Table(headers, table, "Means for each writer")],
    )


def _ratings(row: Row) -> Iterator[float]:
    for name in _RATINGS:
        written = row.extras.get(name)
        try:
            value = float(str(written).replace(",", "."))
        except ValueError:
            value = math.nan
        shown = "missing" if written is None else repr(written)
        require(
            0 <= value <= 1, f"{row.where}: {name} must be a rating from 0 to 1, and is {shown}."
        )
        yield value


def _reference_test(rows: Sequence[Row], scores: Sequence[float]) -> list[float]:
    """For each pair of cases, the geometric mean of the two sides' quality."""
    pairs: dict[str, dict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row, score in zip(rows, scores, strict=True):
        case, pair = row.extras.get("case"), row.extras.get("case_pair")
        if case is None and pair is None:
            continue
        require(
            pair is not None and label_key(case) in ("mainstream", "obscure"),
            f"{row.where}: a row of the Reference Test needs a case_pair, and mainstream or "
            "obscure as its case.",
        )
        pairs[str(label_key(pair))][label_key(case)].append(score)
    for pair, cases in pairs.items():
        require(len(cases) == 2, f"{rows[0].model}: the case_pair {pair!r} has only one case.")
    return [math.sqrt(math.prod(map(fmean, cases.values()))) for cases in pairs.values()]
