"""The local classifier on synthetic books, mostly through `evaluate-collections --train`."""

import csv
import random
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from evaluate_collections import main
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.classifier import training
from shelfsync.resources.collections.classifier.prediction import GenreClassifier
from shelfsync.sandbox.synthetic_books import KEYWORDS_BY_COLLECTION, generate_book
from support.classification_harness import MATHEMATICS_KEYWORDS

COLLECTIONS = list(KEYWORDS_BY_COLLECTION)
# Books from this index on are in no training set.
TEST_START_INDEX = 1000


class Evaluation(NamedTuple):
    output: str
    confident_answers_by_title: dict[str, str]


def generate_examples(count_per_collection, collections=COLLECTIONS, start_index=0):
    """Return pairs of a synthetic book and its label."""
    return [
        (generate_book(collection, start_index + index), collection)
        for index in range(count_per_collection)
        for collection in collections
    ]


def generate_test_examples(count_per_collection, collections=COLLECTIONS):
    return generate_examples(count_per_collection, collections, TEST_START_INDEX)


def write_examples(path, examples):
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ((book.title, book.description, book.isbn, label) for book, label in examples)
        csv.writer(file).writerows([("title", "blurb", "isbn", "genres"), *rows])


@pytest.fixture
def run_evaluation(tmp_path, monkeypatch):
    """Return a function that trains and evaluates, in a home without a configuration file or an API key."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHELFSYNC_HOME", str(tmp_path))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def run_command(training_examples, test_examples, exit_code=0):
        write_examples(tmp_path / "train.csv", training_examples)
        write_examples(tmp_path / "test.csv", test_examples)
        arguments = ["test.csv", "--train", "train.csv", "--out", "out.csv"]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        if exit_code:
            return Evaluation(result.output, {})
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            answers = {row["title"]: row["answer"] for row in csv.DictReader(file) if not row["problem"]}
        return Evaluation(result.output, answers)

    return run_command


def test_report_has_f1_coverage_and_precision(run_evaluation, tmp_path):
    test_examples = generate_test_examples(25)
    # One of the 100 books gets a wrong label.
    test_examples[0] = (test_examples[0][0], "Kochen")
    report, answers = run_evaluation(generate_examples(50), test_examples)
    correct_count = sum(answers.get(book.title) == label for book, label in test_examples)
    assert 90 <= correct_count == len(answers) - 1
    precision = correct_count / len(answers)
    assert f"Would file {len(answers)}.0% of 100 books, at {precision:.1%} precision." in report
    assert "Micro-F1 0.990" in report
    assert not (tmp_path / "state").exists()


def test_too_few_examples_is_a_config_error(run_evaluation):
    evaluation = run_evaluation(generate_examples(24), generate_test_examples(5), exit_code=2)
    assert "Too few examples to train the classifier: 96" in evaluation.output


@pytest.mark.usefixtures("reduced_fold_count")
def test_test_books_are_excluded_from_training(run_evaluation):
    report = run_evaluation(generate_examples(40), generate_examples(10)).output
    assert "40 books are in both files" in report
    assert "Trained on 120 books" in report


def test_random_labels_give_no_confident_prediction(run_evaluation):
    random_generator = random.Random(0)
    examples = [(book, random_generator.choice(COLLECTIONS)) for book, _ in generate_examples(75)]
    assert run_evaluation(examples, generate_test_examples(25)).confident_answers_by_title == {}


def test_min_precision_applies_to_the_lower_confidence_bound(run_evaluation, tmp_path):
    """For 100 correct predictions of 100, the lower bound is above 95% and below 99%."""
    examples, test_examples = generate_examples(25), generate_test_examples(5)
    assert len(run_evaluation(examples, test_examples).confident_answers_by_title) > 15
    (tmp_path / "shelfsync.toml").write_text("[collections]\nchoices = []\nmin_precision = 0.99")
    assert run_evaluation(examples, test_examples).confident_answers_by_title == {}


@pytest.mark.parametrize("field", ["description", "isbn"])
def test_book_without_the_only_predictive_field_gets_no_confident_prediction(run_evaluation, field):
    def build_example(index, collection):
        values_by_field = {
            "description": generate_book(collection, index).description,
            "isbn": f"9783{COLLECTIONS.index(collection)}5{index:07}",
        }
        return Book(f"Band {index}")._replace(**{field: values_by_field[field]}), collection

    random_generator = random.Random(0)
    # The first collection is twice as frequent as each of the others.
    weighted_collections = [*COLLECTIONS, COLLECTIONS[0]]
    examples = [build_example(index, random_generator.choice(weighted_collections)) for index in range(240)]
    random_generator.shuffle(examples)
    title_only_examples = [(Book(f"Band {index}"), COLLECTIONS[1]) for index in range(300, 320)]
    _, answers = run_evaluation(examples[:200], examples[200:] + title_only_examples)
    assert len(answers) >= 30
    assert answers.items() <= {(book.title, label) for book, label in examples}


@pytest.mark.usefixtures("reduced_fold_count")
def test_no_match_is_predicted_from_unlabelled_examples(run_evaluation):
    no_match_examples = [(book, "") for book, _ in generate_examples(70, [MATHEMATICS_KEYWORDS])]
    no_match_tests = [(book, "") for book, _ in generate_test_examples(20, [MATHEMATICS_KEYWORDS])]
    _, answers = run_evaluation(
        generate_examples(40) + no_match_examples, no_match_tests + generate_test_examples(1)
    )
    no_match_answers = [answers[book.title] for book, _ in no_match_tests if book.title in answers]
    assert len(no_match_answers) > 15
    assert set(no_match_answers) == {""}


def test_out_of_distribution_book_is_not_assigned_to_the_largest_collection(run_evaluation):
    examples = generate_examples(150, COLLECTIONS[:1]) + generate_examples(8, COLLECTIONS[1:])
    outliers = [
        (Book(f"Lectures {index}", description="Quantum fields explained"), "Kochen") for index in range(9)
    ]
    assert run_evaluation(examples, outliers).confident_answers_by_title == {}


@pytest.mark.usefixtures("reduced_fold_count")
def test_nested_collections_are_predicted_together(run_evaluation):
    def add_parent_labels(examples):
        fiction_labels = {"Krimi & Thriller", "Klassiker"}
        return [
            (book, f"{label}|{'Belletristik' if label in fiction_labels else 'Sachbuch'}")
            for book, label in examples
        ]

    _, answers = run_evaluation(
        add_parent_labels(generate_examples(40)), add_parent_labels(generate_test_examples(5, ["Kochen"]))
    )
    assert set(answers.values()) == {"Kochen|Sachbuch"}


@pytest.mark.usefixtures("reduced_fold_count")
def test_unusual_text_is_handled(run_evaluation):
    texts = ["…", "\U0001f4da" * 9, "İ" * 500, "x" * 100_000, "<p>"]
    test_examples = [(Book(text, description=text), "Kochen") for text in texts]
    assert "Would file 0.0% of 5 books" in run_evaluation(generate_examples(30), test_examples).output


@pytest.mark.usefixtures("reduced_fold_count")
def test_sampled_classifier_predicts_equally_after_reload_and_in_any_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MAX_TRAINING_EXAMPLES", 150)
    examples = ((book, [label]) for book, label in generate_examples(500))
    result = training.train_classifier(examples, COLLECTIONS, max_per_book=2, min_precision=0.95)
    assert {validation.example_count for validation in result.validation_results} == {150}

    result.classifier.save_to_file(tmp_path / "classifier.npz")
    books = [book for book, _ in generate_test_examples(70)]
    predictions = GenreClassifier.load_from_file(tmp_path / "classifier.npz").predict_collections(books)
    assert predictions == result.classifier.predict_collections(books)
    assert predictions == [result.classifier.predict_collections([book])[0] for book in books]
    assert sum(prediction.is_confident for prediction in predictions) > 250
