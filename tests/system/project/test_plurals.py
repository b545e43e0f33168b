"""Messages use `format_count`, so that a count of 1 gets the singular."""

import re

from support.harness import REPOSITORY_ROOT

# A formatted variable that is followed, within three words, by a plural noun or verb.
COUNT_WITH_PLURAL = re.compile(
    r"\{(?![A-Z_]+:)([^{}]+):,\} ((?:[\w{}.-]+ ){0,2}?(?:[A-Za-z]{2,}s|are|were|have))\b"
)
# The expression and the noun of each count that cannot be 1.
ALWAYS_PLURAL = {
    # Shopify's limits
    "max_variants variants",
    # Anomaly thresholds
    "total prices",
    "total products",
    "total in-stock items",
    "count sold-out items",
    "count items",
    # Counts that exceed another count
    "row_count rows",
    "len(files) new files",
}


def test_no_message_has_a_fixed_plural_after_a_count():
    sources = (path.read_text() for path in (REPOSITORY_ROOT / "scripts").rglob("*.py"))
    phrases = {" ".join(match) for source in sources for match in COUNT_WITH_PLURAL.findall(source)}
    assert phrases - ALWAYS_PLURAL == set()
