"""Parts of speech and stop words."""

import re
from collections import Counter

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.text.segments import sentence_spans
from tasklab.tools.compare.frequencies import (
    Counted,
    compare_rates,
    leanings,
    rates_table,
    significant,
)
from tasklab.tools.compare.section import Section, Study

_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|(?<=\w)'(?:s|re|ve|ll|d|m)\b|\w+")
_LISTED = 20
_TAGS = {
    "CC": "conjunction",
    "CD": "number",
    "DT": "determiner",
    "EX": "existential there",
    "IN": "preposition",
    "JJ": "adjective",
    "JJR": "comparative",
    "JJS": "superlative",
    "MD": "modal",
    "NN": "noun",
    "NNS": "plural noun",
    "NNP": "name",
    "NNPS": "plural name",
    "POS": "possessive ending",
    "PRP": "pronoun",
    "PRP$": "possessive pronoun",
    "TO": "to",
    "RB": "adverb",
    "RBR": "comparative adverb",
    "RBS": "superlative adverb",
    "VB": "verb",
    "VBD": "past tense",
    "VBG": "-ing form",
    "VBN": "past participle",
    "UH": "interjection",
    "VBP": "present tense",
    "VBZ": "-s form",
    "WDT": "wh-determiner",
    "WP": "wh-pronoun",
    "WRB": "wh-adverb",
}


def tags_of(text: str) -> Counted:
    from textblob.en import parser

    sentences = (_TOKEN.findall(text, *span) for span in sentence_spans(text))
    tags = [tag for words in sentences for _, tag in parser.find_tags(words)]
    return Counter(f"{_TAGS[tag]} ({tag})" if tag in _TAGS else tag for tag in tags), len(tags)


def stop_words_of(text: str) -> Counted:
    words = _TOKEN.findall(text.lower())
    return Counter(word for word in words if word in ENGLISH_STOP_WORDS), len(words)


def measure(study: Study) -> Section:
    sides, findings, figures, tables = study.sides, [], {}, []
    for key, count in (("parts_of_speech", tags_of), ("stop_words", stop_words_of)):
        tests = figures[key] = compare_rates(sides, [map(count, texts) for texts in sides.texts])
        name = key.replace("_", " ")
        differing = len(significant(tests))
        findings.append(f"{differing} of {len(tests)} {name} differ.{leanings(sides, tests)}")
        title = f"The {name} that differ most surely"
        tables.append(rates_table(sides, "", tests[:_LISTED], title))
    return Section(findings, figures, tables)
