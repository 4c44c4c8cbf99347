"""Running the chosen sections, and setting them out as JSON and as a page."""

import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.context import using
from tasklab.errors import require
from tasklab.features.glove import Glove
from tasklab.reports.pages import render_page
from tasklab.text.segments import count_words
from tasklab.tools.compare import bleu, classifiers, grammar, meaning, neighbours, quality, themes
from tasklab.tools.compare.section import Absent, Options, Section, Study
from tasklab.tools.compare.sides import Sides, read_corpus
from tasklab.tools.outputs import COMPARISON, COMPARISON_PAGE, check_output, require_folder
from tasklab.util.console import printable, say
from tasklab.util.files import write_json, write_text
from tasklab.util.settings import check_settings

FORMAT = 1
SECTIONS = {
    "grammar": ("Parts of speech and stop words", grammar.measure),
    "bleu": ("Shared wording (BLEU)", bleu.measure),
    "roget": ("Ideas (Roget's Thesaurus)", themes.measure),
    "neighbours": ("Word neighbourhoods", neighbours.measure),
    "meaning": ("Meaning (SBERT and BERT)", meaning.measure),
    "classifiers": ("Telling the sides apart", classifiers.measure),
    "quality": ("Rated quality", quality.measure),
}


_EXTRA = ("roget", "sacrebleu", "textblob")


def compare(file: str, folder: Path, options: Options) -> dict[str, Any]:
    """Writes compare.json and its page, and returns what the first holds."""
    require(
        all(map(find_spec, _EXTRA)),
        "compare needs an extra. In tasklab's clone, run: pip install '.[compare]'",
    )
    require_folder(folder)
    check_output(folder / "compare.json", COMPARISON, file)
    check_output(folder / "compare.html", COMPARISON_PAGE, file)
    check_settings(options, "--")
    corpus = read_corpus(file, options.column, quality.COLUMNS, options.human)
    needs_texts = set(options.sections) != {"quality"}
    require(
        not needs_texts or any(row.text for row in corpus),
        f"{file} has no texts. Name their column (--column text=NAME), or ask only for "
        "--sections quality.",
    )
    sides = Sides.choose(corpus, options.sides, needed=needs_texts)
    sections, absent = _measure(Study(corpus, sides, options))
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
    found = summary | {"sections": {name: section.figures for name, section in sections.items()}}
    titles = {name: title for name, (title, _) in SECTIONS.items()}
    values = summary | {"sections": sections, "titles": titles, "nonce": secrets.token_hex(16)}
    write_json(folder / "compare.json", found)
    write_text(folder / "compare.html", render_page(Path(__file__).with_suffix(".html"), **values))
    return found


def _measure(study: Study) -> tuple[dict[str, Section], dict[str, str]]:
    """The sections, and the reason for each that is absent."""
    options, sections, absent = study.options, {}, {}
    with using(seed=options.seed):
        # A wrong file of vectors or a wrong rating is to be named before the long work.
        if options.glove:
            Glove(source=options.glove).pretrained()
        for name in sorted(dict.fromkeys(options.sections), key=lambda name: name != "quality"):
            title, measure = SECTIONS[name]
            say(title)
            try:
                sections[name] = measure(study)
            except Absent as reason:
                absent[name] = str(reason)
    return {name: sections[name] for name in SECTIONS if name in sections}, absent
