import pytest

from shelfsync.resources.products.title_options import strip_option_values


@pytest.mark.parametrize(
    ("title", "option_values", "expected_title"),
    [
        ("Basic Tee - Navy - L", ["Navy", "L"], "Basic Tee"),
        ("Basic Tee, l / NAVY", ["Navy", "L"], "Basic Tee"),
        ("Tee (Light Blue, Size L)", ["Blue", "Light Blue", "L"], "Tee"),
        ("Tee (Organic, L)", ["L"], "Tee (Organic)"),
        ("Stiefel Gr. 38", ["38", ""], "Stiefel"),
        ("Air Max 40 40", ["40"], "Air Max 40"),
        ("Shawl", ["L"], "Shawl"),
        ("Tee XL", ["L"], "Tee XL"),
        ("Navy Seal Cap", ["Navy"], "Navy Seal Cap"),
        ("Navy", ["Navy"], "Navy"),
    ],
)
def test_option_values_are_stripped_only_from_the_end(title, option_values, expected_title):
    assert strip_option_values(title, option_values) == expected_title
