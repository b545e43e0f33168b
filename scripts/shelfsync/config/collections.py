"""The `[collections]` section."""

from typing import Annotated, Literal

from msgspec import Meta, field

from shelfsync.config.section import ConfigSection, NonBlankString, NonNegativeInt, PositiveInt

# The language model's answer for a book that fits none of `choices`.
NO_MATCH = "NO_MATCH"

OneOrMoreNames = NonBlankString | Annotated[list[NonBlankString], Meta(min_length=1)]


class CollectionRule(ConfigSection, kw_only=True, frozen=True):
    """One `[[collections.rules]]` table: the conditions, then the collections for matching books."""

    language: OneOrMoreNames | None = None
    language_not: OneOrMoreNames | None = None
    category: OneOrMoreNames | None = None

    # No default, so that an omitted key cannot silently exclude books from all collections.
    collections: list[NonBlankString]

    def __post_init__(self) -> None:
        if (self.language, self.language_not, self.category) == (None, None, None):
            raise ValueError("a rule needs a language, language_not or category to test")


class CollectionsConfig(ConfigSection, kw_only=True, frozen=True):
    """The genre collections, and the rules, classifier and language model that assign books to them."""

    # The language model's response schema allows 1,000 enum values, including NO_MATCH.
    choices: Annotated[list[NonBlankString], Meta(max_length=999)]
    descriptions: dict[str, str] = field(default_factory=dict)
    rules: list[CollectionRule] = field(default_factory=list)
    overrides: dict[str, list[NonBlankString]] = field(default_factory=dict)
    file_adopted: bool = True
    refile_adopted: bool = False
    max_per_book: PositiveInt = 2

    learn: bool = True
    min_precision: Annotated[float, Meta(ge=0.5, lt=1)] = 0.95

    prompt_file: NonBlankString | None = None
    prompt_mode: Literal["extend", "replace"] = "extend"
    blurb_characters: NonNegativeInt = 200

    model: NonBlankString = "gpt-6-luna"
    base_url: Annotated[str, Meta(pattern=r"^https?://\S+$")] | None = None
    flex: bool = False
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    books_per_request: Annotated[int, Meta(ge=1, le=200)] = 25
    requests_in_flight: Annotated[int, Meta(ge=1, le=64)] = 4
    max_books_per_run: NonNegativeInt = 5000
    max_reply_tokens: NonNegativeInt = 8000
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 300
    first_retry_seconds: Annotated[float, Meta(ge=0, le=60)] = 2

    def list_collection_names(self) -> list[str]:
        """Return the distinct names of all collections in this section, starting with `choices`."""
        name_lists = [self.choices, *(rule.collections for rule in self.rules), *self.overrides.values()]
        return list(dict.fromkeys(name for names in name_lists for name in names))

    def __post_init__(self) -> None:
        seen_choices = set()
        for choice in self.choices:
            if choice.upper() == NO_MATCH:
                raise ValueError(f"{NO_MATCH} is always a possible answer: remove it from choices")
            if choice.casefold() in seen_choices:
                raise ValueError(f"{choice!r} is in choices twice: remove one")
            seen_choices.add(choice.casefold())
        for name in self.descriptions:
            if name not in self.choices:
                raise ValueError(
                    f"descriptions has {name!r}, which is not in choices: use the same spelling in both"
                )
        if self.refile_adopted and not self.file_adopted:
            raise ValueError("refile_adopted = true contradicts file_adopted = false: remove one")
        if self.prompt_mode == "replace" and self.prompt_file is None:
            raise ValueError('prompt_mode = "replace" needs a prompt_file')
