import pytest

from shelfsync.commands.review.hold_summary import format_price_statistics, format_stock_statistics


@pytest.mark.parametrize(
    ("old_prices", "new_prices", "expected_text"),
    [
        ([1000, 1000], [2500, 4500], "2 up, median +250.0%, largest +350.0%"),
        ([1000, 1000, 1000], [900, 800, 100], "3 down, median -20.0%, largest -90.0%"),
        ([1000, 0], [1000, 500], "1 stays, with another compare-at or cost; 1 has no price yet"),
    ],
)
def test_price_statistics(old_prices, new_prices, expected_text):
    assert format_price_statistics(old_prices, new_prices) == expected_text


@pytest.mark.parametrize(
    ("old_quantities", "new_quantities", "expected_text"),
    [
        ([1, 2, 0], [0, 0, 0], "2 go off sale, with 3 copies; 1 is already off sale"),
        (
            [1, 5, 2],
            [1501, 3, 2],
            "1 up, median +1,500, largest +1,500; 1 down, median -2, largest -2; 1 stays",
        ),
    ],
)
def test_stock_statistics(old_quantities, new_quantities, expected_text):
    assert format_stock_statistics(old_quantities, new_quantities) == expected_text
