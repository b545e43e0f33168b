"""A large catalogue beside a stock feed: the memory of its load, and its cost to a stock run."""

import os
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from catalogue import AUTHORS, WORDS, Catalogue, build_isbn
from measuring import (
    Measurement,
    Row,
    SuiteOptions,
    build_header,
    compute_median,
    measure_commands,
    open_harness,
    seed_products,
    write_offers,
)
from support.harness import GROSS_PRICES_TOML, SyncHarness

OFFER_FIELDS = "sku barcode condition quantity price"
RECORD_FIELDS = "barcode title author vendor list_price tax_rate description image"
REPEAT_COUNT = 3
DISTINCT_TEXT_COUNT = 9973
# One record in this many differs between two files of the catalogue.
CHANGE_INTERVAL = 100


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row per step. Both homes have the same offers, and only one has the catalogue."""
    offer_count, record_count = options.scale_size(180_000, 100), options.scale_size(2_000_000, 1000)
    offers = Catalogue(offer_count, seed=25)
    # The check digits of the records that no feed offers do not matter.
    isbns = [
        *map(build_isbn, offers.skus),
        *(f"9780{number:09}" for number in range(3, record_count - offer_count + 3)),
    ]
    random.Random(25).shuffle(isbns)
    yield from build_header("Work", "With the catalogue", "Without", "Target")
    with open_harness(directory / "enriched") as enriched, open_harness(directory / "plain") as plain:
        enriched.write_config(
            OFFER_FIELDS, GROSS_PRICES_TOML, catalog=(RECORD_FIELDS, 'enriches = "barcode"')
        )
        plain.write_config(OFFER_FIELDS, GROSS_PRICES_TOML)
        _write_records(enriched.home / "catalog.csv", isbns, "")
        measure_commands(enriched, "fetch_feeds --feed catalog")
        measurement = measure_commands(enriched, "load_feeds --feed catalog")
        yield f"First load of {record_count:,} records", str(measurement), "", "400 MB"

        harnesses = (enriched, plain)
        for harness in harnesses:
            seed_products(harness, offers.iter_products())
            write_offers(harness, offers)
        measurements = [measure_commands(harness, "stock.sh") for harness in harnesses]
        yield f"First `stock.sh`, {offer_count:,} offers", *map(str, measurements), ""
        for label, change_count in (("nothing changed", 0), ("1% changed", offer_count // 100)):
            medians = _measure_stock_runs(harnesses, offers, change_count)
            yield f"`stock.sh`, {label}, median of {REPEAT_COUNT}", *map(str, medians), "the same"

        _write_records(enriched.home / "catalog.csv", isbns, " (2. Auflage)")
        measure_commands(enriched, "fetch_feeds --feed catalog")
        measurement = measure_commands(enriched, "load_feeds --feed catalog")
        yield "Load of the catalogue, 1% changed", str(measurement), "", "400 MB"
        yield "`mark-stock` after that load", str(measure_commands(enriched, "mark_stock")), "", ""
        sizes = (f"{harness.database_path.stat().st_size / 1e6:,.0f} MB" for harness in harnesses)
        yield "The database", *sizes, ""


def _measure_stock_runs(
    harnesses: Sequence[SyncHarness], offers: Catalogue, change_count: int
) -> list[Measurement]:
    """Return each harness's median stock run, with `change_count` quantities changed before each."""
    rounds = []
    for _ in range(REPEAT_COUNT):
        offers.change_stock(change_count)
        if change_count:
            for harness in harnesses:
                write_offers(harness, offers)
        rounds.append([measure_commands(harness, "stock.sh") for harness in harnesses])
    for harness in harnesses:
        assert harness.shop.get_available_by_sku() == offers.get_quantities_by_sku()
    return list(map(compute_median, zip(*rounds, strict=True)))


def _write_records(path: Path, isbns: Sequence[str], title_suffix: str) -> None:
    """Write a record for each of `isbns`, and append `title_suffix` to every `CHANGE_INTERVAL`th title."""
    rng = random.Random(25)
    # A title, and the cells that follow it.
    texts = [
        (
            " ".join(rng.choices(WORDS, k=5)),
            f'"{rng.choice(AUTHORS)}";{rng.choice(WORDS)} Verlag;{rng.randint(8, 60)}.00;7;'
            + " ".join(rng.choices(WORDS, k=22)),
        )
        for _ in range(DISTINCT_TEXT_COUNT)
    ]
    with path.open("w", encoding="utf-8") as file:
        file.write(RECORD_FIELDS.replace(" ", ";") + "\n")
        for index, isbn in enumerate(isbns):
            title, other_cells = texts[index % DISTINCT_TEXT_COUNT]
            suffix = "" if index % CHANGE_INTERVAL else title_suffix
            file.write(f"{isbn};{title}{suffix};{other_cells};https://covers.example/{isbn}.jpg\n")
    mtime = time.time() - 60
    os.utime(path, (mtime, mtime))
