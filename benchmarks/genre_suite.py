"""The local classifier on real books: its cross-validated accuracy, and its run time in a large shop.

GENRE_BOOKS names a CSV with the columns isbn, title, author, blurb and top_genres; see docs/collections.md.
"""

import csv
import os
import random
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from measuring import Row, SuiteOptions, build_header, measure_commands, open_harness, seed_products
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.classifier.training import train_classifier
from shelfsync.resources.collections.evaluation.metrics import compute_metrics
from support.harness import GROSS_PRICES_TOML

FOLD_COUNT = 10
MAX_GENRES_PER_BOOK = 2
MIN_PRECISION = 0.95
BLANKED_FIELDS_BY_LABEL = {
    "Blurb and ISBN": {},
    "Blurb, no ISBN": {"isbn": ""},
    "ISBN, no blurb": {"description": ""},
    "Neither": {"isbn": "", "description": ""},
}

# Each book with its true genres.
Examples = list[tuple[Book, set[str]]]


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield three tables: accuracy, the handling of unknown genres, and run times."""
    if "GENRE_BOOKS" not in os.environ:
        yield ("Not run: set GENRE_BOOKS to a CSV of labelled books.",)
        return
    with Path(os.environ["GENRE_BOOKS"]).open(encoding="utf-8", newline="") as file:
        examples = [
            (Book(row["title"], row["author"], row["blurb"], row["isbn"]), set(row["top_genres"].split("|")))
            for row in csv.DictReader(file)
        ]
    random.Random(0).shuffle(examples)
    sample = examples[: options.scale_size(len(examples))]
    yield from _cross_validate(sample)
    yield from _evaluate_unknown_genres(sample)
    yield from _measure_large_shop(
        directory, examples, options.scale_size(20_000), options.scale_size(180_000)
    )


def _list_genres(examples: Examples) -> list[str]:
    return sorted({genre for _, genres in examples for genre in genres})


def _cross_validate(examples: Examples) -> Iterator[Row]:
    """Classify each fold with a classifier that was trained, thresholds included, on the other folds."""
    all_genres = _list_genres(examples)
    results_by_label = {label: [] for label in BLANKED_FIELDS_BY_LABEL}
    for fold in range(FOLD_COUNT):
        training_examples = [example for index, example in enumerate(examples) if index % FOLD_COUNT != fold]
        classifier = train_classifier(
            training_examples, all_genres, MAX_GENRES_PER_BOOK, MIN_PRECISION
        ).classifier
        books, true_genres = zip(*examples[fold::FOLD_COUNT], strict=True)
        for label, blanked_fields in BLANKED_FIELDS_BY_LABEL.items():
            predictions = classifier.predict_collections([book._replace(**blanked_fields) for book in books])
            results_by_label[label] += zip(true_genres, predictions, strict=True)

    yield from build_header("The book has", "Micro-F1", "Assigned", "Precision of those")
    for label, results in results_by_label.items():
        metrics = compute_metrics((genres, set(prediction.collections)) for genres, prediction in results)
        correct_flags = [
            set(prediction.collections) <= genres
            for genres, prediction in results
            if prediction.is_confident and prediction.collections
        ]
        precision = f"{sum(correct_flags) / len(correct_flags):.1%}" if correct_flags else "none assigned"
        yield label, f"{metrics.micro_average.f1:.3f}", f"{len(correct_flags) / len(results):.0%}", precision


def _evaluate_unknown_genres(examples: Examples) -> Iterator[Row]:
    """Omit the second, third or fourth largest genre, and count its books that are still assigned."""
    genre_counts = Counter(genre for _, genres in examples for genre in genres)
    ranked_genres = [genre for genre, _ in genre_counts.most_common()]
    assigned_flags: dict[bool, list[bool]] = {False: [], True: []}
    for missing_genre, has_negative_examples in product(ranked_genres[1:4], (False, True)):
        unmatched_books = [book for book, genres in examples if genres == {missing_genre}]
        training_examples = [
            (book, genres - {missing_genre}) for book, genres in examples if genres != {missing_genre}
        ]
        if has_negative_examples:
            training_examples += [(book, set()) for book in unmatched_books[::2]]
        choices = [genre for genre in ranked_genres if genre != missing_genre]
        classifier = train_classifier(
            training_examples, choices, MAX_GENRES_PER_BOOK, MIN_PRECISION
        ).classifier
        for prediction in classifier.predict_collections(unmatched_books[1::2]):
            assigned_flags[has_negative_examples].append(
                prediction.is_confident and bool(prediction.collections)
            )

    yield from build_header("Books of a genre without a collection", "Assigned nevertheless")
    for has_negative_examples, flags in assigned_flags.items():
        label = "With examples of NO_MATCH" if has_negative_examples else "Without examples of NO_MATCH"
        yield label, f"{sum(flags) / len(flags):.0%}"


def _iter_feed_rows(examples: Examples, row_count: int) -> Iterator[tuple[str, ...]]:
    """Yield `row_count` rows that cycle through `examples` under new titles and ISBNs."""
    for index in range(row_count):
        book, _ = examples[index % len(examples)]
        yield str(index), f"{book.title} {index}", book.author, book.description, f"{book.isbn[:7]}{index:06}"


def _measure_large_shop(
    directory: Path, examples: Examples, assigned_count: int, unassigned_count: int
) -> Iterator[Row]:
    """Measure training and classification. The books repeat, so this says nothing about accuracy."""
    all_genres = _list_genres(examples)
    total_count = assigned_count + unassigned_count
    with open_harness(directory / "home") as harness:
        seed_products(harness, ((str(index), 1, "5.00") for index in range(total_count)))
        for genre in all_genres:
            skus = [
                str(index) for index in range(assigned_count) if genre in examples[index % len(examples)][1]
            ]
            harness.shop.add_collection(genre, skus=skus)
        config_toml = f"{GROSS_PRICES_TOML}[collections]\nchoices = {all_genres}"
        harness.write_config("sku title author description barcode", config_toml)
        yield from build_header("Step", "Cost")

        harness.write_feed(*_iter_feed_rows(examples, assigned_count))
        measure_commands(harness, "fetch_feeds", "load_feeds", "link_products")
        measurement = measure_commands(harness, "mark_collections")
        yield f"`mark-collections`, training on {assigned_count:,} assigned books", str(measurement)

        harness.write_feed(*_iter_feed_rows(examples, total_count))
        measure_commands(harness, "fetch_feeds", "load_feeds")
        measurement = measure_commands(harness, "mark_collections", exit_code=3)
        yield f"`mark-collections`, classifying {unassigned_count:,} more", str(measurement)
        yield "`approve`, listing the sample", str(measure_commands(harness, "approve"))
        yield "`approve --all`", str(measure_commands(harness, "approve --all"))
