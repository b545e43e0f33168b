"""The splitting of image cells, and the matching of file names."""

import pytest

from shelfsync.resources.products.image_names import FileNameMatcher, normalize_file_name, split_image_cell

PATHS = [
    "a.jpg",
    "large/a.jpg",
    "large/b.jpg",
    "small/b.jpg",
    "small/c.jpg",
    "Gru\u0308n.JPG",
    "l\udce4ng.png",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.jpg, b.JPG c.png|a.jpg", ["a.jpg", "b.JPG", "c.png"]),
        ("rot, groß 1.jpg; b", ["rot, groß 1.jpg", "b"]),
        (
            "a.jpg,https://cdn.example/w_1,h_2;x/b; c.gif",
            ["a.jpg", "https://cdn.example/w_1,h_2;x/b", "c.gif"],
        ),
    ],
)
def test_cell_is_split(text, expected):
    assert split_image_cell(text) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("./A.jpg", "a.jpg"),
        ("c.jpg", "small/c.jpg"),
        ("C:\\export\\large\\a.jpg", "large/a.jpg"),
        ("grün.jpg", "Gru\u0308n.JPG"),
        ("läng.png", "l\udce4ng.png"),
        ("b.jpg", None),
        ("../a.jpg", None),
        ("", None),
    ],
)
def test_name_matches_at_most_one_path(name, expected):
    assert FileNameMatcher(PATHS).find_path(normalize_file_name(name)) == expected
