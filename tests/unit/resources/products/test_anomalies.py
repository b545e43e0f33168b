"""Which content changes count towards a threshold, and when the thresholds are exceeded."""

from collections import Counter

import pytest

from shelfsync.config.settings import GuardsConfig
from shelfsync.model.thresholds import find_threshold_violation
from shelfsync.resources.products import anomalies
from unit.resources.products.builders import ISBN, OTHER_ISBN, build_content

BLURB = "<p>Eine junge Frau heiratet einen älteren Baron und zieht mit ihm nach Hinterpommern.</p>"
OTHER_BLURB = "<p>Ein Gelehrter schließt einen Pakt mit dem Teufel und zieht mit ihm durch die Welt.</p>"
COVER_URL = "https://a.example/effi.jpg"


@pytest.mark.parametrize(
    ("key", "old_value", "new_value", "expected_type"),
    [
        ("title", "Effi Briest", "Der Stechlin", "rewritten"),
        ("title", "Efi Briest", "Effi Briest: Roman", None),
        ("title", "Werke, Band 1", "Werke, Band 3", None),
        ("title", "Werke, Band 1", "Werke, Band 2", "rewritten"),
        ("description", BLURB, OTHER_BLURB, "rewritten"),
        ("description", BLURB, BLURB + OTHER_BLURB, None),
        ("description", BLURB, BLURB.replace("p>", "div>"), None),
        ("description", "", BLURB, None),
        ("description", BLURB, "19", "rewritten"),
        ("barcode", ISBN, OTHER_ISBN, "rewritten"),
        ("barcode", "", ISBN, None),
        ("vendor", "Reclam", "Reclam Verlag", None),
        ("images", [COVER_URL], ["https://cdn.example/large/effi.webp?v=2"], None),
        ("images", [COVER_URL], [COVER_URL, "https://a.example/back.jpg"], None),
        ("images", [COVER_URL], ["https://a.example/faust.jpg"], "rewritten"),
        ("tags", ["Roman"], ["Angebot"], None),
        ("tax", {"7%": True}, {"7%": False}, "retaxed"),
        ("tax", {}, {"7%": True}, None),
        ("tax", {"7%": True}, {"7%": True, "19%": False}, None),
    ],
)
def test_anomaly_type_of_a_changed_field(key, old_value, new_value, expected_type):
    detector = anomalies.AnomalyDetector([build_content(title="Werke, Band 2")])
    anomaly = detector.detect_anomaly(build_content({key: old_value}), build_content({key: new_value}))
    assert (anomaly and anomaly.anomaly_type) == expected_type


@pytest.mark.parametrize("anomaly_type", ["rewritten", "retaxed"])
@pytest.mark.parametrize(
    ("count", "total", "percent", "is_held"),
    [
        (24, 100, 5, False),
        (25, 100, 5, True),
        (50, 1000, 5, False),
        (51, 1000, 5, True),
        (51, 1000, 6, False),
        (4, 4, 5, False),
        (5, 10, 5, False),
        (5, 9, 5, True),
        (100, 100, 100, False),
    ],
)
def test_threshold_limits(anomaly_type, count, total, percent, is_held):
    thresholds = anomalies.build_content_thresholds(GuardsConfig(**{f"{anomaly_type}_percent": percent}))
    message = find_threshold_violation(thresholds, "main", Counter({anomaly_type: count}), 0, lambda _: total)
    assert bool(message) == is_held


@pytest.mark.parametrize(
    ("listed_count", "removed_count", "expected_min_count"),
    [(0, 0, None), (0, 4, None), (0, 5, 1), (50, 50, None), (49, 51, 50)],
)
def test_replacement_threshold(listed_count, removed_count, expected_min_count):
    threshold = anomalies.build_replacement_threshold(listed_count, removed_count)
    assert (threshold and threshold.min_count) == expected_min_count
