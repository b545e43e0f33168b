import click

from shelfsync.sandbox.demo import run_demo


@click.command()
def main() -> None:
    """Run the real pipelines on a small book feed against a local stand-in for Shopify.

    It needs no account or key, and works in a temporary home of its own.

    Example: shelfsync demo
    """
    run_demo()


if __name__ == "__main__":
    main()
