from shelfsync.commands.reports.change_formatting import (
    UNKNOWN_REMOTE_TEXT,
    FieldChange,
    format_field_changes,
    truncate_to_difference,
)


def test_short_texts_are_not_truncated():
    assert truncate_to_difference("a" * 60, "b") == ("a" * 60, "b")


def test_long_texts_are_reduced_to_the_difference_with_context():
    template = "a" * 50 + "{}" + "z" * 50
    excerpt = "…" + "a" * 15 + "{}" + "z" * 15 + "…"
    excerpts = truncate_to_difference(template.format("old"), template.format("new"))
    assert excerpts == (excerpt.format("old"), excerpt.format("new"))


def test_only_actual_texts_are_quoted():
    field_changes = [FieldChange("title", "", "Effi"), FieldChange("vendor", UNKNOWN_REMOTE_TEXT, "Reclam")]
    assert format_field_changes(field_changes) == "title none → 'Effi'; vendor as in the shop → 'Reclam'"
