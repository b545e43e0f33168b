"""`evaluate-collections` with the LLM."""

import csv

import pytest
from click.testing import CliRunner

from evaluate_collections import main
from shelfsync.sandbox.fake_openai import build_chat_completion
from support.servers.llm_server import (
    LlmResponse,
    build_correct_response,
    build_error_response,
    build_text_response,
    parse_request_titles,
)

CONFIG_TOML = """
[collections]
choices = ["Krimi", "Kochen", "Reise"]
descriptions = { Kochen = "Rezepte und Küche" }
"""
# The fake server answers with the category.
LABELLED_CSV = """title,category,genres
Die Judenbuche,Krimi,Krimi|Novelle
Unterm Birnbaum,Reise,Krimi
Die Harzreise,Reise,reise
Geist der Kochkunst,Kochen,Kochen|Reise
=1+1,,Mathematik
"""


@pytest.fixture
def run_evaluation(llm_server, tmp_path, monkeypatch):
    """Return a function that evaluates `csv_text`, and checks the exit code."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shelfsync.toml").write_text(CONFIG_TOML, encoding="utf-8")

    def run_command(*options, csv_text=LABELLED_CSV, encoding="utf-8", exit_code=0):
        (tmp_path / "books.csv").write_text(csv_text, encoding=encoding)
        result = CliRunner().invoke(main, ["books.csv", *options], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run_command


def read_rows_by_title(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["title"]: row for row in csv.DictReader(file)}


def test_report_has_token_usage_scores_and_confusions(run_evaluation, tmp_path):
    assert run_evaluation().stdout.splitlines()[1:] == [
        "Tokens per book: 1000.0 input, 50.0 output",
        "Micro-F1 0.667 (precision 0.750, recall 0.600)",
        "",
        "Collection  Labelled  Answered  Precision  Recall     F1",
        "Kochen             1         1      1.000   1.000  1.000",
        "Krimi              2         1      1.000   0.500  0.667",
        "Reise              2         2      0.500   0.500  0.500",
        "",
        "Commonest confusions (label → answer)",
        "     1  Krimi → Reise",
    ]
    assert not (tmp_path / "state").exists()


def test_unanswered_book_lowers_the_recall(run_evaluation, llm_server):
    def handle_request(request):
        if "Die Harzreise" in parse_request_titles(request):
            return build_text_response("?")
        return build_correct_response(request)

    llm_server.completion_handler = handle_request
    report = run_evaluation().stdout
    assert "lack of an answer: 1" in report
    assert "recall 0.400" in report


def test_output_csv_has_labels_and_answers_and_escapes_formulas(run_evaluation, tmp_path):
    run_evaluation("--out", "answers.csv")
    rows_by_title = read_rows_by_title(tmp_path / "answers.csv")
    assert "'=1+1" in rows_by_title
    row = rows_by_title["Unterm Birnbaum"]
    assert (row["labels"], row["answer"]) == ("Krimi", "Reise")


def test_custom_headers_semicolons_and_cp1252_are_supported(run_evaluation, llm_server):
    csv_text = "Titel;Regal;category\nDas Fräulein von Scuderi;Krimi;Krimi\n"
    result = run_evaluation(
        "--column", "title=Titel", "--labels", "Regal", csv_text=csv_text, encoding="cp1252"
    )
    assert "Micro-F1 1.000" in result.stdout
    assert parse_request_titles(llm_server.requests[0]) == ["Das Fräulein von Scuderi"]


def test_limit_selects_a_deterministic_sample(run_evaluation, llm_server):
    run_evaluation("--limit", "2")
    run_evaluation("--limit", "2")
    requested_titles = [title for request in llm_server.requests for title in parse_request_titles(request)]
    assert len(requested_titles) == 4
    assert set(requested_titles[:2]) == set(requested_titles[2:])


def test_sandbox_model_matches_keywords_and_is_not_scored(run_evaluation, llm_server, tmp_path):
    llm_server.completion_handler = lambda request: LlmResponse(build_chat_completion(request))
    csv_text = (
        "title,blurb,genres\nDie Judenbuche,Eine Kriminalnovelle,Krimi\nKochbuch,Viele Rezepte,\nFaust,,\n"
    )
    report = run_evaluation("--out", "answers.csv", csv_text=csv_text).stdout
    assert "keyword-stand-in answered for 3 of 3" in report
    assert "no accuracy" in report
    assert "F1" not in report
    rows = read_rows_by_title(tmp_path / "answers.csv").values()
    assert [row["answer"] for row in rows] == ["Krimi", "Kochen", ""]


def test_sandbox_model_refuses_other_prompts():
    completion = build_chat_completion({"messages": [{"role": "user", "content": "Hello"}]})
    assert "stand-in" in completion["choices"][0]["message"]["refusal"]


def test_fatal_error_reports_no_score(run_evaluation, llm_server):
    llm_server.completion_handler = lambda request: build_error_response(429, code="insufficient_quota")
    result = run_evaluation(exit_code=1)
    assert "out of credit" in result.stderr
    assert "F1" not in result.stdout


@pytest.mark.parametrize(
    ("options", "csv_text", "expected_text"),
    [
        ([], "", "is empty"),
        ([], "title,Regal\nFaust,Drama\n", "--labels"),
        ([], "title,genres\nFaust,Drama\n", "collections.choices"),
        ([], 'title,genres\n"Faust,Krimi\n', "not valid CSV"),
        (["--column", "titel=title"], LABELLED_CSV, "FIELD=HEADER"),
        (["--out", "books.csv"], LABELLED_CSV, "overwrite"),
        (["--out", "missing/answers.csv"], LABELLED_CSV, "directory missing"),
    ],
)
def test_invalid_input_is_reported_before_any_request(
    run_evaluation, llm_server, options, csv_text, expected_text
):
    assert expected_text in run_evaluation(*options, csv_text=csv_text, exit_code=2).stderr
    assert llm_server.requests == []
