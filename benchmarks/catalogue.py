"""Seeded book feeds of any size."""

import csv
import os
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stdnum import ean

FIELDS = "sku quantity price title author vendor barcode condition category language image description"
AUTHORS = (
    *("Fontane, Theodor", "Heine, Heinrich", "Austen, Jane", "Storm, Theodor", "Büchner, Georg"),
    *("Droste-Hülshoff, Annette von", "Grimm, Jacob; Grimm, Wilhelm", "Kafka, Franz", "Čapek, Karel"),
)
WORDS = (
    *("Abend", "Brücke", "Chronik", "Dorf", "Erzählungen", "Fluss", "Gärten", "Hafen", "Insel", "Jahre"),
    *("Kochen", "Krimi", "Licht", "Märchen", "Nacht", "Ostsee", "Reise", "Straße", "Türme", "Ufer"),
    *("Vögel", "Winter", "Zeit", "der", "die", "und", "über", "im", "für", "zwischen", "große", "letzte"),
)
CONDITIONS = ("Wie neu", "Sehr gut", "Gut", "Akzeptabel")


@dataclass(frozen=True)
class CsvStyle:
    """How a supplier writes its file. `description_template` takes two random phrases."""

    delimiter: str = ","
    encoding: str = "utf-8"
    decimal_separator: str = "."
    quoting: int = csv.QUOTE_MINIMAL
    description_template: str = "{}. {}."
    phrase_word_count: int = 11


PLAIN = CsvStyle()
LINE_BREAKS = CsvStyle(description_template="{}.\n{}.")
GERMAN_EXPORT = CsvStyle(
    delimiter=";",
    encoding="cp1252",
    decimal_separator=",",
    quoting=csv.QUOTE_ALL,
    description_template="<p>{} &amp; <b>mehr</b>.</p>\r\n<p>„{}“</p>",
    phrase_word_count=20,
)


def build_isbn(sku: str) -> str:
    """Return the ISBN that is derived from `sku`."""
    digits = f"9783{sku[1:]}"
    return digits + ean.calc_check_digit(digits)


class Catalogue:
    """Books in SKU order. `skus`, `quantities` and `cents` are parallel lists, which callers may change."""

    def __init__(self, row_count: int, seed: int, isbn_count: int | None = None) -> None:
        """Generate `row_count` SKUs that share `isbn_count` ISBNs. By default, each has its own."""
        self._isbn_count = isbn_count or row_count
        self._seed = seed
        self._rng = rng = random.Random(seed)
        self.skus = sorted(f"B{number:08}" for number in rng.sample(range(10**8), row_count))
        self.quantities = [rng.choice((1, 1, 1, 1, 2, 3)) for _ in self.skus]
        self.cents = [rng.randint(300, 4000) for _ in self.skus]

    def iter_products(self) -> Iterator[tuple[str, int, str]]:
        """Yield each book's SKU, quantity and price."""
        return zip(self.skus, self.quantities, (f"{cents / 100:.2f}" for cents in self.cents), strict=True)

    def get_quantities_by_sku(self) -> dict[str, int]:
        """Return the quantities that a synced shop has."""
        return dict(zip(self.skus, self.quantities, strict=True))

    def get_prices_by_sku(self) -> dict[str, str]:
        """Return the prices that a synced shop has."""
        return {sku: price for sku, _, price in self.iter_products()}

    def change_stock(self, count: int) -> None:
        """Give `count` random books a different quantity above 0."""
        for index in self._rng.sample(range(len(self.skus)), count):
            self.quantities[index] = self.quantities[index] % 3 + 1

    def change_prices(self, count: int) -> None:
        """Raise the prices of `count` random books by 10 cents."""
        for index in self._rng.sample(range(len(self.skus)), count):
            self.cents[index] += 10

    def raise_all_prices(self, percent: int) -> None:
        """Raise every price by `percent`, rounding down."""
        self.cents = [cents * (100 + percent) // 100 for cents in self.cents]

    def write_csv(self, path: Path, style: CsvStyle = PLAIN, *, should_shuffle: bool = False) -> None:
        """Replace `path` with the current rows, and backdate it so that it counts as settled."""
        rows = self._iter_rows(style)
        if should_shuffle:
            rows = list(rows)
            self._rng.shuffle(rows)
        temporary_path = path.with_suffix(".part")
        with temporary_path.open("w", encoding=style.encoding, errors="replace", newline="") as file:
            writer = csv.writer(file, delimiter=style.delimiter, quoting=style.quoting)
            writer.writerow(FIELDS.split())
            writer.writerows(rows)
        temporary_path.replace(path)
        # Otherwise the first measured command would wait for this file to reach the disk.
        os.sync()
        mtime = time.time() - 60
        os.utime(path, (mtime, mtime))

    def _iter_rows(self, style: CsvStyle) -> Iterator[tuple[object, ...]]:
        """Yield the cells of `FIELDS`. The text is the same on every call."""
        rng = random.Random(self._seed)

        def generate_phrase(word_count: int) -> str:
            return " ".join(rng.choices(WORDS, k=word_count))

        for index, (sku, quantity, price) in enumerate(self.iter_products()):
            yield (
                sku,
                quantity,
                price.replace(".", style.decimal_separator),
                generate_phrase(5),
                rng.choice(AUTHORS),
                f"{generate_phrase(1)} Verlag",
                build_isbn(self.skus[index % self._isbn_count]),
                rng.choice(CONDITIONS),
                generate_phrase(1),
                "de",
                f"https://covers.example/{sku}.jpg",
                style.description_template.format(
                    generate_phrase(style.phrase_word_count), generate_phrase(style.phrase_word_count)
                ),
            )
