import click

from shelfsync.commands.entry_point import open_read_context
from shelfsync.commands.reports import change_log, table_output


@click.command()
@click.option("--since", metavar="WHEN", help="Such as 90m, 24h, 7d, 2026-03-01 or '2026-03-01 18:00' (UTC).")
@click.option("--run", "run_id", type=click.IntRange(1, 2**62), help="Only this run of a step or a pipeline.")
@click.option("--sku", help="Only this SKU.")
@table_output.add_output_options
def main(
    since: str | None, run_id: int | None, sku: str | None, limit: int | None, output_format: str | None
) -> None:
    """List what was written to the shop, with old and new values. By default, in the last 24 hours.

    Example: shelfsync changes --since 7d --csv > changes.csv
    """
    with open_read_context() as context:
        change_filter = change_log.build_change_filter(context, since, run_id, sku)
        if output_format:
            rows = change_log.iter_change_log_rows(context, change_filter, limit)
            table_output.export_rows(output_format, change_log.CHANGE_LOG_COLUMNS, rows)
        else:
            change_log.print_change_log(context, change_filter, limit or table_output.DEFAULT_ROW_LIMIT)


if __name__ == "__main__":
    main()
