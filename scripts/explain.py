import click

from shelfsync.commands.entry_point import open_read_context
from shelfsync.commands.reports.explain import explain_query


@click.command()
@click.argument("words", metavar="SKU | BARCODE | WORDS | ORDER", nargs=-1, required=True)
def main(words: tuple[str, ...]) -> None:
    """Show whether an item is for sale or why not, and trace it from its feed row to the shop.

    The query is a SKU in any case, a barcode, or words of the title and the author. An order's name, such as
    '#1042' with the quotes, shows each of its lines with the supplier, article number and cost.

    Example: shelfsync explain effi briest
    """
    with open_read_context() as context:
        explain_query(context, " ".join(words))


if __name__ == "__main__":
    main()
