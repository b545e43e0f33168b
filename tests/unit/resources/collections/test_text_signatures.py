"""Which changes of a book's texts call for a new classification."""

import random

import pytest

from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.text_signatures import are_signatures_dissimilar, compute_signature
from support.wrong_files import generate_words

BLURB, OTHER_BLURB = (generate_words(random.Random(seed), 80) for seed in range(2))
BOOK = Book("Effi Briest", description=BLURB, category="Roman")


@pytest.mark.parametrize(
    ("changed_fields", "is_dissimilar"),
    [
        ({"title": "Der Stechlin"}, True),
        ({"description": OTHER_BLURB}, True),
        ({"category": "Kochen"}, True),
        ({"title": "EFFI BRIEST: Roman"}, False),
        ({"description": f"<p>{BLURB} Einband leicht berieben.</p>"}, False),
        ({"description": ""}, False),
    ],
)
def test_changed_text(changed_fields, is_dissimilar):
    new_signature = compute_signature(BOOK._replace(**changed_fields))
    assert are_signatures_dissimilar(compute_signature(BOOK), new_signature) == is_dissimilar
