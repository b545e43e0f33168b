"""Implements `evaluate-collections`: classifies labelled books, and reports the scores."""

import csv
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.core.plurals import format_count
from shelfsync.core.redaction import redact_secrets
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.classifier.reporting import format_too_few_examples_message
from shelfsync.resources.collections.evaluation.dataset import LABEL_SEPARATOR, LabelledDataset
from shelfsync.resources.collections.evaluation.metrics import compute_metrics
from shelfsync.resources.collections.llm.prompt import build_system_prompt, read_prompt_instructions
from shelfsync.resources.collections.llm.request import resolve_llm_endpoint
from shelfsync.resources.collections.llm.usage import TokenUsage
from shelfsync.store.context import show_progress
from shelfsync.store.run_log import sanitize_line

MAX_CONFUSIONS_REPORTED = 10
PREDICTION_BATCH_SIZE = 2000
# Part of the model name of the sandbox's keyword matcher, whose scores would be meaningless.
_SANDBOX_MODEL_MARKER = "stand-in"
_EMPTY_BOOK = Book()


class EvaluatedBook(NamedTuple):
    """One book's labels and prediction."""

    book: Book
    labels: frozenset[str]
    predicted_collections: Sequence[str]
    # Empty if the LLM answered, or if the classifier is confident.
    failure_reason: str


class EvaluationRun(NamedTuple):
    """The predictions of one model, and the lines that precede their scores in the report."""

    results: list[EvaluatedBook]
    model_name: str
    summary_lines: list[str]


def evaluate_collections(
    home: Home,
    settings: CollectionsConfig | None,
    test_path: Path,
    headers_by_field: Mapping[str, str],
    labels_column: str,
    limit: int | None,
    output_path: Path | None,
    training_path: Path | None,
) -> None:
    """Classify up to `limit` works from `test_path`, and print the scores.

    With `training_path`, evaluate a local classifier that is trained on that file, and otherwise the LLM.
    With `output_path`, also write each book's prediction to a CSV file.
    """
    settings = settings or CollectionsConfig(choices=[])
    if not (settings.choices or training_path):
        raise ConfigError(f"No collections to evaluate. Set collections.choices in {home.config_file}.")
    if output_path:
        _validate_output_path(output_path, [test_path, training_path] if training_path else [test_path])

    training_set = None
    choices: Sequence[str] = settings.choices
    if training_path:
        training_set = LabelledDataset(training_path, headers_by_field, labels_column, choices)
        choices = training_set.choices
    test_set = LabelledDataset(test_path, headers_by_field, labels_column, choices)
    work_keys = list(test_set.labels_by_work_key)
    if limit is not None and limit < len(work_keys):
        # The seed is fixed, so that two prompts are compared on the same books.
        work_keys = random.Random(0).sample(work_keys, limit)

    if training_set:
        evaluation = _evaluate_classifier(
            settings, training_set, test_set, work_keys, should_keep_books=bool(output_path)
        )
    else:
        evaluation = _evaluate_llm(home, settings, dict(test_set.read_labelled_books(work_keys)))
    for line in _format_report(evaluation):
        click.echo(sanitize_line(redact_secrets(line)))
    if output_path:
        _write_csv(evaluation, output_path)


def _validate_output_path(output_path: Path, input_paths: list[Path]) -> None:
    if output_path.resolve() in [path.resolve() for path in input_paths]:
        raise ConfigError(f"--out {output_path} would overwrite a labelled input file. Use another path.")
    if not output_path.parent.is_dir():
        raise ConfigError(f"The directory {output_path.parent} for --out does not exist. Create it first.")


def _evaluate_classifier(
    settings: CollectionsConfig,
    training_set: LabelledDataset,
    test_set: LabelledDataset,
    test_work_keys: list[str],
    *,
    should_keep_books: bool,
) -> EvaluationRun:
    """Train on `training_set` without `test_work_keys`, and predict those works.

    To save memory, the results have no descriptions, and no book fields at all unless `should_keep_books`.
    """
    # Lazy import: scikit-learn is slow to load.
    from shelfsync.resources.collections.classifier.training import train_classifier

    training_work_keys = training_set.labels_by_work_key.keys() - test_work_keys
    overlap_count = len(training_set.labels_by_work_key) - len(training_work_keys)
    if overlap_count:
        overlap_text = format_count(overlap_count, "book[s] [is|are] in both files, and [is|are]")
        click.echo(f"{overlap_text} excluded from training.")
    training = train_classifier(
        training_set.read_labelled_books(training_work_keys),
        training_set.choices,
        settings.max_per_book,
        settings.min_precision,
    )
    if not training.validation_results:
        raise ConfigError(format_too_few_examples_message(training.example_count))

    results = []
    for batch in iter_batches(test_set.read_labelled_books(test_work_keys), PREDICTION_BATCH_SIZE):
        predictions = training.classifier.predict_collections([book for book, _ in batch])
        for (book, labels), prediction in zip(batch, predictions, strict=True):
            kept_book = book._replace(description="") if should_keep_books else _EMPTY_BOOK
            failure_reason = "" if prediction.is_confident else "not sure"
            results.append(EvaluatedBook(kept_book, labels, tuple(prediction.collections), failure_reason))
    summary_lines = [
        f"Trained on {format_count(training.example_count, 'book[s]')}. By cross-validation on those:",
        *(f"  {validation_result}" for validation_result in training.validation_results),
        _format_coverage(results),
    ]
    return EvaluationRun(results, "own shelves", summary_lines)


def _format_coverage(results: list[EvaluatedBook]) -> str:
    """Return a line with the fraction of books that the classifier would assign, and its precision."""
    assigned = [result for result in results if result.predicted_collections and not result.failure_reason]
    coverage_text = (
        f"Would file {len(assigned) / len(results):.1%} of {format_count(len(results), 'book[s]')}"
    )
    if not assigned:
        return f"{coverage_text}."
    correct_count = sum(result.labels.issuperset(result.predicted_collections) for result in assigned)
    return f"{coverage_text}, at {correct_count / len(assigned):.1%} precision."


def _evaluate_llm(
    home: Home, settings: CollectionsConfig, labels_by_book: Mapping[Book, frozenset[str]]
) -> EvaluationRun:
    """Classify the books with the configured model and prompt, without storing the answers."""
    endpoint = resolve_llm_endpoint(settings, home)
    if endpoint is None:
        raise ConfigError("OPENAI_API_KEY is not set. Set it in .env (a local server accepts any text).")
    prompt = build_system_prompt(settings, read_prompt_instructions(settings, home), {})

    # Lazy import: `openai` takes a second to load.
    from shelfsync.resources.collections.llm.cross_check import classify_with_cross_check

    books = list(labels_by_book)
    book_count_text = format_count(len(books), "book[s]")
    answers: dict[Book, list[str]] = {}
    failures: dict[Book, str] = {}
    model_name = settings.model
    token_usage = TokenUsage()
    try:
        with show_progress("Asking for genres", len(books)) as advance_progress:
            for result in classify_with_cross_check(settings, endpoint, prompt, books):
                answers.update(result.answers)
                failures.update(result.failures)
                token_usage = token_usage.add_usage(result.token_usage)
                if result.answers:
                    model_name = result.model_name
                advance_progress(len(result.answers) + len(result.failures))
    except ShelfsyncError:
        click.echo(f"Stopped after {len(answers):,} of {book_count_text}: {token_usage}.")
        raise

    summary_lines = [f"{model_name} answered for {len(answers):,} of {book_count_text}: {token_usage}."]
    if _SANDBOX_MODEL_MARKER in model_name:
        summary_lines.append(f"{model_name} is not a language model, so no accuracy is reported.")
    else:
        summary_lines.append(
            f"Tokens per book: {token_usage.input_tokens / len(books):.1f} input, "
            f"{token_usage.output_tokens / len(books):.1f} output"
        )
    if failures:
        first_reason = next(iter(failures.values()))
        summary_lines.append(
            f"Scored as NO_MATCH for lack of an answer: {len(failures):,} (for example, {first_reason})"
        )
    results = [
        EvaluatedBook(book, labels, answers.get(book, ()), failures.get(book, ""))
        for book, labels in labels_by_book.items()
    ]
    return EvaluationRun(results, model_name, summary_lines)


def _format_report(evaluation: EvaluationRun) -> Iterator[str]:
    """Yield the summary, the micro-average, a table by collection and the most frequent confusions."""
    yield from evaluation.summary_lines
    if _SANDBOX_MODEL_MARKER in evaluation.model_name:
        return
    metrics = compute_metrics(
        (result.labels, set(result.predicted_collections)) for result in evaluation.results
    )
    average = metrics.micro_average
    yield f"Micro-F1 {average.f1:.3f} (precision {average.precision:.3f}, recall {average.recall:.3f})"
    yield ""
    name_width = max(map(len, ["Collection", *metrics.scores_by_collection]))
    yield f"{'Collection':{name_width}}  Labelled  Answered  Precision  Recall     F1"
    for name, score in metrics.scores_by_collection.items():
        yield (
            f"{name:{name_width}}  {score.label_count:8}  {score.prediction_count:8}  "
            f"{score.precision:9.3f}  {score.recall:6.3f}  {score.f1:5.3f}"
        )
    if metrics.confusion_counts:
        yield ""
        yield "Commonest confusions (label → answer)"
    for (label, prediction), count in metrics.confusion_counts.most_common(MAX_CONFUSIONS_REPORTED):
        yield f"{count:6}  {label} → {prediction}"


def _write_csv(evaluation: EvaluationRun, output_path: Path) -> None:
    with output_path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["isbn", "title", "author", "labels", "answer", "problem", "model"])
        for result in evaluation.results:
            cells = [
                result.book.isbn,
                result.book.title,
                result.book.author,
                LABEL_SEPARATOR.join(sorted(result.labels)),
                LABEL_SEPARATOR.join(sorted(result.predicted_collections)),
                result.failure_reason,
                evaluation.model_name,
            ]
            writer.writerow(map(_escape_formula, cells))


def _escape_formula(cell: str) -> str:
    """Return `cell` as one line, with a leading apostrophe if a spreadsheet would evaluate it."""
    cell = sanitize_line(cell).strip()
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
