"""Looks up the LLM's stored answers, and finds the works that still need one."""

from collections.abc import Sequence

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.home import Home
from shelfsync.db.sql import Db
from shelfsync.model.collections import ClassificationSource
from shelfsync.resources.collections.book import CollectionAssignment
from shelfsync.resources.collections.llm.prompt import compute_prompt_hash, read_prompt_instructions
from shelfsync.store import genre_answers

# A work that has failed in this many runs is skipped until `--reask`, or until the prompt hash changes.
MAX_FAILED_RUNS = 3


def get_cached_assignments(
    db: Db, settings: CollectionsConfig, work_keys: Sequence[str]
) -> dict[str, CollectionAssignment]:
    """Return the stored answer, stale or not, for each of `work_keys` that has one.

    Collections that are no longer in `settings.choices` are omitted from the answers.
    """
    choices_by_casefolded_name = {choice.casefold(): choice for choice in settings.choices}
    assignments = {}
    for work_key, names, model_name, answer_date in genre_answers.iter_answers(db, work_keys):
        choices = [
            choices_by_casefolded_name[name]
            for name in map(str.casefold, names)
            if name in choices_by_casefolded_name
        ]
        message = f"language model: answer of {model_name} on {answer_date}"
        assignments[work_key] = CollectionAssignment(choices, message, ClassificationSource.LANGUAGE_MODEL)
    return assignments


def list_unanswered_work_keys(
    db: Db, settings: CollectionsConfig, home: Home, work_keys: Sequence[str]
) -> list[str]:
    """Return the distinct `work_keys`, in order, whose answer is missing or invalidated.

    Works that have reached `MAX_FAILED_RUNS` are excluded.
    """
    answered_work_keys = genre_answers.get_answered_work_keys(db, work_keys)
    prompt_hash = _compute_current_prompt_hash(settings, home)
    failure_counts = genre_answers.get_failure_counts_by_work_key(db, prompt_hash, work_keys)
    return [
        work_key
        for work_key in dict.fromkeys(work_keys)
        if work_key not in answered_work_keys and failure_counts.get(work_key, 0) < MAX_FAILED_RUNS
    ]


def invalidate_stale_answers(db: Db, settings: CollectionsConfig, home: Home) -> int:
    """Flag the works with a stale answer or a failure for reclassification, and return their count.

    `get_cached_assignments` still returns a stale answer until a new one replaces it.
    """
    return genre_answers.invalidate_outdated_answers(db, _compute_current_prompt_hash(settings, home))


def _compute_current_prompt_hash(settings: CollectionsConfig, home: Home) -> str:
    return compute_prompt_hash(settings, read_prompt_instructions(settings, home))
