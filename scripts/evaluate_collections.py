from pathlib import Path

import click

from shelfsync.commands.entry_point import report_errors
from shelfsync.config.load import load_config
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.evaluation.evaluate import evaluate_collections


def _parse_column_options(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    """Return the header for each field that a `--column FIELD=HEADER` option names."""
    headers_by_field = {field: header for field, _, header in (value.partition("=") for value in values)}
    for field, header in headers_by_field.items():
        if field not in Book._fields or not header:
            raise click.BadParameter(
                f"'{field}={header}' is not FIELD=HEADER, where FIELD is one of {', '.join(Book._fields)}."
            )
    return headers_by_field


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--labels",
    "labels_column",
    default="genres",
    show_default=True,
    metavar="HEADER",
    help="The column with the correct collections, separated by |.",
)
@click.option(
    "--column",
    "headers_by_field",
    multiple=True,
    callback=_parse_column_options,
    metavar="FIELD=HEADER",
    help="The header of a field's column, as in title=Titel.",
)
@click.option("--limit", type=click.IntRange(min=1), help="Evaluate a fixed sample of this many books.")
@click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write each answer to this CSV.",
)
@click.option(
    "--train",
    "training_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Score the local classifier, trained on this CSV. Needs no key and no shop.",
)
def main(
    file: Path,
    labels_column: str,
    headers_by_field: dict[str, str],
    limit: int | None,
    output_path: Path | None,
    training_path: Path | None,
) -> None:
    """Score the language model, or the local classifier, on a CSV of labelled books.

    Example: shelfsync evaluate-collections labelled.csv --column title=Titel --limit 200
    """
    with report_errors() as home:
        # The local classifier can be evaluated without a configuration file.
        if training_path and not home.config_file.exists():
            settings = None
        else:
            settings = load_config(home.config_file).collections
        evaluate_collections(
            home, settings, file, headers_by_field, labels_column, limit, output_path, training_path
        )


if __name__ == "__main__":
    main()
