import click

from shelfsync.commands.entry_point import open_read_context
from shelfsync.commands.reports import item_lists, table_output


@click.command()
@click.argument("list_name", type=click.Choice(list(item_lists.ITEM_LISTS)))
@click.option("--hold", "hold_ids", type=int, multiple=True, help="With `list held`: only this hold.")
@table_output.add_output_options
def main(list_name: str, hold_ids: tuple[int, ...], limit: int | None, output_format: str | None) -> None:
    """List the items behind a count of status, with titles and reasons.

    Example: shelfsync list no-image --csv > covers.csv
    """
    if hold_ids and list_name != "held":
        raise click.UsageError(f"--hold applies only to `list held`, not to `list {list_name}`.")
    with open_read_context() as context:
        if output_format:
            rows = item_lists.iter_list_rows(context, list_name, hold_ids, limit)
            table_output.export_rows(output_format, item_lists.ITEM_LISTS[list_name].columns, rows)
        else:
            item_lists.print_item_list(context, list_name, hold_ids, limit or table_output.DEFAULT_ROW_LIMIT)
        if list_name == "no-image":
            note = item_lists.format_unfetched_products_note(context)
            if note:
                click.echo(note, err=True)


if __name__ == "__main__":
    main()
