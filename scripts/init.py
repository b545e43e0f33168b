from typing import Any

import click

from shelfsync.commands.entry_point import report_errors
from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.init import initialize_home
from shelfsync.commands.setup.init_prompts import (
    MARKUP_RANGE,
    PRICE_DECIMALS_RANGE,
    STOCK_MODE_CHOICE,
    TAX_RATE_RANGE,
    WEIGHT_UNIT_CHOICE,
)
from shelfsync.commands.setup.source_detection import parse_header_options


@click.command()
@click.option("--feed", metavar="FILE_OR_URL", help="Write the settings from this file's headers.")
@click.option(
    "--column", "columns", multiple=True, metavar="FIELD=HEADER", help="Map a column that is not detected."
)
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this HTTP header. A secret goes to .env.",
)
@click.option("--encoding", help="The file's encoding, if detection fails.")
@click.option("--records", metavar="PATH", help="The path of one record in XML or JSON, if detection fails.")
@click.option(
    "--basis", type=click.Choice(["net", "gross"]), help="Whether the prices exclude or include tax."
)
@click.option(
    "--tax-rate", type=TAX_RATE_RANGE, metavar="PERCENT", help="The tax on net prices without a rate."
)
@click.option("--markup", type=MARKUP_RANGE, metavar="PERCENT", help="The markup on the feed's prices.")
@click.option(
    "--price-decimals",
    type=PRICE_DECIMALS_RANGE,
    metavar="N",
    help="2 if amounts are in cents, 0 if they are not.",
)
@click.option("--weight-unit", type=WEIGHT_UNIT_CHOICE, help="The unit of weights that have none.")
@click.option(
    "--stock", type=STOCK_MODE_CHOICE, help="Single or counted copies, or goods that are restocked."
)
@click.option("--whole-shop", is_flag=True, help="The feed covers everything that the shop sells.")
@click.option("--price-bound", is_flag=True, help="New books sell at exactly their list price.")
def main(feed: str | None, columns: list[str], **options: Any) -> None:
    """Create shelfsync.toml, .env and the database. Existing files are not changed.

    Example: shelfsync init --feed feed.csv --basis gross
    """
    feed_settings = {}
    for key in ("encoding", "records"):
        if value := options.pop(key):
            feed_settings[key] = value
    with report_errors() as home:
        options["headers"] = parse_header_options(options["headers"])
        initialize_home(home, feed, columns, InitSettings(feed_settings=feed_settings, **options))


if __name__ == "__main__":
    main()
