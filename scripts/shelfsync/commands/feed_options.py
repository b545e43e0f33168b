"""The options that `fetch-feeds` and `load-feeds` share."""

import click

purpose_option = click.option(
    "--for",
    "purpose",
    type=click.Choice(["stock", "prices", "drain"]),
    help="Only the feeds that this pipeline needs.",
)
feed_option = click.option("--feed", "only", metavar="NAME", help="Only this feed.")
