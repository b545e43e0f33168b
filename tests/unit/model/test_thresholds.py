"""The anomaly thresholds at their limits."""

from collections import Counter

import pytest

from shelfsync.model.thresholds import Threshold, find_threshold_violation

THRESHOLD = Threshold("zeroed", "{count} of {total} in {feed}: check the file", min_count=5, max_percent=10)


def find_violation(threshold, population, reviewed_count=0, **signal_counts):
    return find_threshold_violation(
        [threshold], "main", Counter(signal_counts), reviewed_count, lambda limit: min(population, limit)
    )


@pytest.mark.parametrize(
    ("count", "population", "is_exceeded"),
    [(4, 4, False), (5, 5, True), (10, 100, False), (11, 100, True), (10, 99, True), (11, 1_000_000, False)],
)
def test_both_the_count_and_the_percentage_must_be_exceeded(count, population, is_exceeded):
    assert bool(find_violation(THRESHOLD, population, zeroed=count)) == is_exceeded


def test_the_message_names_the_counts_and_the_limit_before_the_remedy():
    assert (
        find_violation(THRESHOLD, 20, zeroed=6)
        == "6 of 20 in main (the limit is 10%, from 5 on): check the file"
    )


def test_reviewed_changes_still_count():
    assert not find_violation(THRESHOLD, 20, zeroed=1)
    assert find_violation(THRESHOLD, 20, reviewed_count=4, zeroed=1)


def test_100_percent_disables_a_threshold():
    assert not find_violation(THRESHOLD._replace(max_percent=100), 20, zeroed=30)


def test_a_threshold_without_limits_is_exceeded_by_one_change():
    assert find_violation(Threshold("removed", "{feed} was removed"), 1000, removed=1) == "main was removed"


def test_only_the_named_signals_count():
    threshold = THRESHOLD._replace(signals=("up", "far up"))
    assert not find_violation(threshold, 20, up=4, down=9, zeroed=9)
    assert find_violation(threshold, 20, **{"up": 4, "far up": 1})
