"""An invalid configuration file causes a one-line error that names the setting or the remedy."""

import pytest

from shelfsync.config.load import load_config
from shelfsync.core.errors import ConfigError
from support.harness import GROSS_PRICES_TOML, build_feed_toml


@pytest.mark.parametrize(
    ("fields", "extra_toml", "expected_text"),
    [
        ("sku price", "", 'add [prices] with basis = "net" or "gross"'),
        ("sku price", "[prices]\nending = '.99'", "prices.basis is missing"),
        ("sku price", "[prices]\nbasis = 'net'", "default_tax_rate"),
        ("sku price", f"{GROSS_PRICES_TOML}ending = '99'", "prices.ending"),
        ("sku price", f"{GROSS_PRICES_TOML}[[prices.rules]]\nconditon = 'Neu'", "did you mean condition?"),
        ("sku price", f"{GROSS_PRICES_TOML}[[prices.rules]]\ncondition = 'Neu'", "map a condition column"),
        ("sku price", f"{GROSS_PRICES_TOML}markup_percent = nan", "markup_percent"),
        ("sku", "[price]", "did you mean prices?"),
        ("sku", "[nightly]\nkeep_changes_days = 30", ">= 90"),
        ("sku", "[", "not valid TOML"),
    ],
)
def test_error_is_one_line(tmp_path, fields, extra_toml, expected_text):
    path = tmp_path / "shelfsync.toml"
    path.write_text(build_feed_toml("main", fields) + extra_toml)
    with pytest.raises(ConfigError) as error:
        load_config(path)
    (line,) = str(error.value).splitlines()
    assert expected_text in line
