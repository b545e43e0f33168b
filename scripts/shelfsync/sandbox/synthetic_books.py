"""Generates synthetic books as training data. They are far easier to classify than real descriptions."""

import random
from string import ascii_lowercase

from shelfsync.resources.collections.book import Book

KEYWORDS_BY_COLLECTION = {
    "Krimi & Thriller": "Mord Kommissar Täter Verbrechen Leiche Spur Verdacht ungesühnt klärt Zeuge Alibi",
    "Kochen": "Rezepte Küche Kochbuch Suppe Braten Gewürze Backen Gemüse Vorrat Soße feinere Tafel",
    "Reise": "Reise Fuß Rom Sizilien Wanderung Küste Gebirge Karte Brocken Hafen Inseln Route",
    "Klassiker": "Roman Novelle Ehe Märchen Sammlung Erzählung Dichter Drama Ballade Schicksal Gedichte Adel",
}
_COMMON_WORDS = (
    "der die das ein eine einer und von im in über für mit nach auf bis neue alte große lange Jahr Band"
)
_KEYWORD_PROBABILITY = 0.4


def generate_book(collection_title: str, index: int, word_count: int = 12, rare_word_count: int = 0) -> Book:
    """Return a book for `collection_title`, always the same for the same arguments.

    A title that is not in `KEYWORDS_BY_COLLECTION` serves as its own list of keywords. `rare_word_count`
    random words are appended, because a real description has words that no other has.
    """
    rng = random.Random(f"{collection_title} {index}")
    keywords = KEYWORDS_BY_COLLECTION.get(collection_title, collection_title).split()
    common_words = _COMMON_WORDS.split()
    description = " ".join(
        rng.choice(keywords if rng.random() < _KEYWORD_PROBABILITY else common_words)
        for _ in range(word_count)
    )
    for _ in range(rare_word_count):
        description += " " + "".join(rng.choices(ascii_lowercase, k=7))
    return Book(title=f"{rng.choice(keywords).title()}, Heft {index}", description=description)
