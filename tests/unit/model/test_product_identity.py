import pytest

from shelfsync.model.product_identity import DuplicateProductIndex, ProductIdentity, detect_identity_change

ISBN = "9783161484100"
SAME_ISBN_AS_ISBN_10 = "3-16-148410-X"
OTHER_ISBN = "9780306406157"
EFFI = ProductIdentity(ISBN, "Effi Briest")


@pytest.mark.parametrize(
    ("barcode", "title", "is_change", "is_change_if_suspicious"),
    [
        pytest.param(ISBN, "Effi Briest", False, False, id="unchanged"),
        pytest.param(SAME_ISBN_AS_ISBN_10, "Faust", False, False, id="same barcode"),
        pytest.param(OTHER_ISBN, "Effi Briest", False, True, id="new barcode"),
        pytest.param(OTHER_ISBN, "Efi Briest: Roman", False, True, id="new barcode, similar title"),
        pytest.param(None, "Faust", False, True, id="new title"),
        pytest.param(None, "Effi Briest. Ein Roman", False, False, id="subtitle added"),
        pytest.param("9780000000002", "Effi Briest", False, False, id="placeholder barcode"),
        pytest.param(OTHER_ISBN, "Faust", True, True, id="new barcode and title"),
    ],
)
def test_identity_change_needs_two_signals(barcode, title, is_change, is_change_if_suspicious):
    current = ProductIdentity(barcode, title)
    assert bool(detect_identity_change(EFFI, current, is_suspicious=False)) is is_change
    assert bool(detect_identity_change(EFFI, current, is_suspicious=True)) is is_change_if_suspicious


def test_unknown_identity_never_changes():
    assert detect_identity_change(ProductIdentity(None, None), EFFI, is_suspicious=True) is None


def test_description_names_the_previous_and_current_values():
    description = detect_identity_change(EFFI, ProductIdentity(OTHER_ISBN, "Faust"), is_suspicious=False)
    for value in (ISBN, OTHER_ISBN, "Effi Briest", "Faust"):
        assert value in description


def test_merge_keeps_the_values_that_the_newer_identity_lacks():
    assert EFFI.merge_newer(ProductIdentity("9,78E+12", "Faust")) == (ISBN, "Faust")
    assert EFFI.merge_newer(ProductIdentity(OTHER_ISBN, "")) == (OTHER_ISBN, "Effi Briest")


@pytest.mark.parametrize(
    ("barcode", "title", "expected_sku"),
    [
        (SAME_ISBN_AS_ISBN_10, "Other title", "EFFI"),
        (None, "effi, BRIEST", "EFFI"),
        (OTHER_ISBN, "Effi Briest", None),
        (OTHER_ISBN, "Faust", "FAUST"),
        (None, "Stine", None),
        (None, None, None),
    ],
)
def test_duplicate_matches_by_barcode_or_by_title_if_a_barcode_is_missing(barcode, title, expected_sku):
    index = DuplicateProductIndex(
        [("EFFI", EFFI), ("FAUST", ProductIdentity(None, "Faust")), ("BLANK", ProductIdentity(None, None))]
    )
    assert index.find_duplicate_sku(ProductIdentity(barcode, title)) == expected_sku
