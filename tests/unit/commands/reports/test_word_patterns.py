import pytest

from shelfsync.commands.reports.word_patterns import compile_word_pattern

TEXTS_BY_SKU = {
    "A": "Die Straße Müller, Herta",
    "B": "STRASSE DER Ölsardinen Mueller",
    "C": 'Krieg mit den "Molchen" Čapek',
    "D": "Ma\u0308rchen aus Łódź Søren",
    "E": "Schon Potter Достоевский",
    "F": "Fräulein Cécile",
    "G": "Größe Tasse",
}


@pytest.mark.parametrize(
    ("words", "expected_skus"),
    [
        ("mueller müller MÜLLER strasse Straße", "AB"),
        ("muller herta", "A"),
        ("oelsardinen olsardinen", "B"),
        ('capek ČAPEK "molchen"', "C"),
        ("märchen maerchen marchen lodz soren soeren", "D"),
        ("schon ДОСТОЕВСКИЙ", "E"),
        ("fraeulein fraulein cecile", "F"),
        ("groesse grosse", "G"),
        ("schön poe m.ller", ""),
    ],
)
def test_word_matches_regardless_of_case_accents_and_umlaut_spelling(words, expected_skus):
    for word in words.split():
        pattern = compile_word_pattern(word)
        assert [sku for sku, text in TEXTS_BY_SKU.items() if pattern.search(text)] == list(expected_skus), (
            word
        )
