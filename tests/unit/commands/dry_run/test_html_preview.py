from shelfsync.commands.dry_run.html_preview import sample_products


def test_sample_includes_a_rare_outcome_and_lists_it_first():
    created, held = frozenset({("product", "sent")}), frozenset({("price", "held")})
    outcomes_by_product = dict.fromkeys("ABCDE", created) | {"Z": held}
    assert sample_products(outcomes_by_product, limit=3) == ["Z", "A", "B"]
