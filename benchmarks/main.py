"""Runs benchmark suites, and prints their results as Markdown tables."""

import importlib
import re
import tempfile
from pathlib import Path

import click

from measuring import Shard, SuiteOptions
from support.upgrade.release_harness import COMMITS_BY_FORMAT

# The module and the function of each suite. Some modules are slow to import, so only the chosen ones are.
SUITES = {
    "feed": ("feed_suite", "run_suite"),
    "shop": ("shop_suite", "run_suite"),
    "wide": ("wide_suite", "run_german_export_suite"),
    "wide-variants": ("wide_suite", "run_variants_suite"),
    "wide-suppliers": ("wide_suite", "run_suppliers_suite"),
    "sale": ("sale_suite", "run_suite"),
    "standing": ("standing_suite", "run_suite"),
    "release": ("release_suite", "run_suite"),
    "first-release": ("first_release_suite", "run_suite"),
    "genre": ("genre_suite", "run_suite"),
    "enrichment": ("enrichment_suite", "run_suite"),
    "matching": ("matching_suite", "run_suite"),
    "owner": ("owner_suite", "run_suite"),
    "pages": ("pages_suite", "run_suite"),
    "limits": ("limits_suite", "run_suite"),
    "orders": ("orders_suite", "run_throughput_suite"),
    "orders-proof": ("orders_suite", "run_proof_suite"),
    "proof": ("proof_suite", "run_suite"),
}
PROOF_TRIALS = (
    "kills",
    "faults",
    "state-machine",
    "many-skus",
    "two-weeks",
    "wrong-files",
    "sixty-days",
    "sixty-days-overnight",
)


def parse_shard(_context: click.Context, _parameter: click.Parameter, text: str) -> Shard:
    """Convert `K/N` to a `Shard`."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"expected K/N with 1 <= K <= N, such as 1/2, not {text!r}.")
    return Shard(int(match[1]) - 1, int(match[2]))


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--scale", default=1.0, help="Multiply every size by this factor.")
@click.option(
    "--commit", default=COMMITS_BY_FORMAT[2], show_default=True, help="release: the commit to compare with."
)
@click.option(
    "--rounds",
    "round_count",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="release: how often to repeat the sequence of steps.",
)
@click.option(
    "--rising-ids", is_flag=True, help="release: give the current code the commit's short, rising ids too."
)
@click.option(
    "--trial",
    "trials",
    type=click.Choice(PROOF_TRIALS),
    multiple=True,
    default=PROOF_TRIALS,
    help="proof: run only this trial. Can be repeated.",
)
@click.option(
    "--shard",
    metavar="K/N",
    default="1/1",
    callback=parse_shard,
    help="proof: run part K of N of each trial.",
)
def main(suites: tuple[str, ...], **options) -> None:
    """Run SUITES, by default all, and print each one's results as a Markdown table.

    Example: benchmarks/run.sh feed --scale 0.1
    """
    # `proof` is last in SUITES, because it moves the temporary directory to tmpfs.
    for name in SUITES:
        if suites and name not in suites:
            continue
        click.echo(f"\n## {name}\n")
        module_name, function_name = SUITES[name]
        run_suite = getattr(importlib.import_module(module_name), function_name)
        with tempfile.TemporaryDirectory() as directory:
            for row in run_suite(Path(directory), SuiteOptions(**options)):
                click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
