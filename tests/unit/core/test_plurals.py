import pytest

from shelfsync.core.plurals import format_count


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (0, "0 copies stay in their places"),
        (1, "1 copy stays in its place"),
        (1000, "1,000 copies stay in their places"),
    ],
)
def test_words_agree_with_the_count(count, expected):
    assert format_count(count, "[copy|copies] stay[s|] in [its|their] place[s]") == expected
