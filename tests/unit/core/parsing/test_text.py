import pytest

from shelfsync.core.parsing.descriptions import build_description_html
from shelfsync.core.parsing.text import sanitize_single_line, truncate_at_word


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("BÃ¼cher &amp; BlÃ¤tter", "Bücher & Blätter"),
        ("„Faust“ – Teil\n 1", "„Faust“ – Teil 1"),
        ("R&D <Hrsg.>", "R&D ‹Hrsg.›"),
        ("Max &amp; Moritz <Reprint>", "Max & Moritz ‹Reprint›"),
        ("Gro&szlig;e Erwartungen &#8211; Roman", "Große Erwartungen – Roman"),
    ],
)
def test_mojibake_and_entities_are_repaired(cell, expected):
    assert sanitize_single_line(cell) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Feuer &amp Eis", "Feuer & Eis"),
        ("Der K\u00c3?\u00c2\u00b6nig", "Der König"),
        ("DzÄ“rve", "Dzērve"),
        ("„Spaß“ – größer", "„Spaß“ – größer"),
        ("Werke <Band 2>", "Werke ‹Band 2›"),
        ("H<sub>2</sub>O<br>Wasser", "H2O Wasser"),
        ("Faust <I>", "Faust ‹I›"),
        ("<I>Faust</I>", "Faust"),
        ("<svg <I> onload=x>", "‹svg ‹I› onload=x›"),
        ("<svg onload=x>", "‹svg onload=x›"),
        ("<<b>script>x", "‹script›x"),
    ],
)
def test_single_line_is_repaired_and_contains_no_html(cell, expected):
    assert sanitize_single_line(cell) == expected


def test_long_text_is_truncated_at_a_word_boundary():
    assert truncate_at_word("Wort " * 60) == ("Wort " * 51).strip()
    assert truncate_at_word("x" * 255 + " y") == "x" * 255
    assert truncate_at_word("x" * 300) == "x" * 255


@pytest.mark.parametrize(
    ("cell", "expected_html"),
    [
        ("a < b & c\nd\n\n<Hrsg.>", "<p>a &lt; b &amp; c<br>d</p><p>&lt;Hrsg.&gt;</p>"),
        ("<svg onload=alert(1)>", "<p>&lt;svg onload=alert(1)&gt;</p>"),
        ('<p onclick="x()">Gut</p><script>x()</script>', "<p>Gut</p>"),
        ('<a href="javascript:x()">hier</a>', '<a rel="noopener noreferrer">hier</a>'),
        ("&lt;b&gt;fett&lt;/b&gt;&lt;script&gt;x()&lt;/script&gt;", "<b>fett</b>"),
        ("<p>1 &lt; 2</p>", "<p>1 &lt; 2</p>"),
        ("<ul>\\n<li>rot</li>\\n</ul>", "<ul>\n<li>rot</li>\n</ul>"),
        ("Eins.\\nZwei in C:\\neu", "<p>Eins.<br>Zwei in C:\\neu</p>"),
        ("Faust <I>", "<p>Faust &lt;I&gt;</p>"),
    ],
)
def test_description_is_sanitized_or_escaped(cell, expected_html):
    assert build_description_html(cell) == expected_html
