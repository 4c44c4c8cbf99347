import numpy as np
from helpers import as_dataset
from prose import prose

from tasklab.features.by_language import ByLanguage


def rows_in(language, human_sentences, start=0):
    """A machine writes twice as many sentences as the people of its language."""
    return [
        {
            "id": f"{language}{n}",
            "text": prose(n, language, human_sentences * (1 + n % 2) + n // 2 % 2),
            "label": n % 2,
        }
        for n in range(start, start + 60)
    ]


def test_a_text_is_set_against_its_own_language_or_else_against_all(tiny):
    extractor = ByLanguage(model=tiny.lm, known=["sentences"], unknown=["sentences"])
    extractor.fit(as_dataset(rows_in("en", 4) + rows_in("ru", 8)))
    texts = [prose(99, "en", 8), prose(99, "ru", 8), prose(99, "ru", 17)]
    texts += [prose(99, "de", 8), prose(99, "de", 20), " "]
    flagged = extractor.transform(texts)[:, 0] > 0
    np.testing.assert_array_equal(flagged, [True, False, True, False, True, False])
