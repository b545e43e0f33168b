"""Chooses the existing product that a new SKU of a group joins. Pure functions."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from shelfsync.model.product_identity import normalize_title

# A row's casefolded option values by option name, without blank ones.
OptionValues = Mapping[str, str]


class JoiningRow(NamedTuple):
    """The feed row of a SKU that is not in the shop."""

    # The row's own title and the result of `products.title`, both from `normalize_title`.
    titles: Collection[str]
    option_values: OptionValues
    # The options that give the condition. They distinguish copies, and not articles.
    condition_names: Collection[str] = ()
    is_grouped_by_barcode: bool = False


class CandidateProduct(NamedTuple):
    """A product that has a variant of the row's group."""

    id: str
    # As the shop shows it.
    title: str
    # False if the merchant has archived or unpublished the product, or has made it a draft.
    is_sellable: bool = True
    is_imported: bool = False
    # The feed's title and option values of each variant that has had a row. Empty if no feed carries any.
    row_titles: Collection[str] = ()
    row_option_values: Sequence[OptionValues] = ()

    def get_values(self, option_name: str) -> set[str]:
        """Return the values that the variants' rows have for `option_name`."""
        return {values[option_name] for values in self.row_option_values if option_name in values}


class ProductChoice(NamedTuple):
    """The result of `choose_product`."""

    # None if the SKU gets a new product.
    product: CandidateProduct | None = None
    # The candidates that fit equally well. If there are any, `product` applies only after an approval.
    tied_products: Sequence[CandidateProduct] = ()


def choose_product(row: JoiningRow, candidates: Sequence[CandidateProduct]) -> ProductChoice:
    """Return the product that `row` joins. `candidates` are sorted from the oldest to the newest."""
    eligible = [candidate for candidate in candidates if _is_eligible(row, candidate)]
    if not eligible:
        return ProductChoice()
    option_names = _list_distinguishing_options(row, eligible)
    scores = [_compute_score(row, candidate, option_names) for candidate in eligible]
    best_score = max(scores)
    best = [candidate for candidate, score in zip(eligible, scores, strict=True) if score == best_score]
    is_copy = bool(row.condition_names) and row.option_values.keys() <= set(row.condition_names)
    if row.is_grouped_by_barcode or is_copy:
        # All candidates show the same article, so the choice between them cannot be wrong.
        return ProductChoice(best[0])
    product = None if _is_titled_after_other_value(row, best[0]) else best[0]
    if len(best) == 1:
        return ProductChoice(product)
    return ProductChoice(product if best_score[0] else None, best)


def _is_eligible(row: JoiningRow, candidate: CandidateProduct) -> bool:
    is_carried = candidate.is_imported or bool(candidate.row_titles)
    return candidate.is_sellable and (is_carried or normalize_title(candidate.title) in row.titles)


def _list_distinguishing_options(row: JoiningRow, candidates: Sequence[CandidateProduct]) -> list[str]:
    """Return the options by which the shop has split the group into `candidates`.

    With one product per colour, a size that only one product has so far is no evidence for that product.
    """
    value_sets_by_name = {
        name: [candidate.get_values(name) for candidate in candidates] for name in row.option_values
    }
    constant_names = [
        name
        for name, value_sets in value_sets_by_name.items()
        if max(map(len, value_sets)) == 1 and len(set().union(*value_sets)) > 1
    ]
    if constant_names:
        return constant_names
    disjoint_names = [
        name
        for name, value_sets in value_sets_by_name.items()
        if all(first.isdisjoint(second) for first, second in combinations(value_sets, 2))
    ]
    # A product that has the value of the row's only option already has that variant.
    return disjoint_names or (list(row.option_values) if len(row.option_values) > 1 else [])


def _compute_score(row: JoiningRow, candidate: CandidateProduct, option_names: list[str]) -> tuple[int, bool]:
    """Return the number of the row's values that `candidate` has, and whether it has the row's title."""
    shared_count = sum(row.option_values[name] in candidate.get_values(name) for name in option_names)
    titles = map(normalize_title, [candidate.title, *candidate.row_titles])
    return shared_count, any(title in row.titles for title in titles)


def _is_titled_after_other_value(row: JoiningRow, candidate: CandidateProduct) -> bool:
    """Return whether the title names an option value that all variants have and `row` lacks."""
    if normalize_title(candidate.title) in row.titles:
        return False
    padded_title = f" {normalize_title(candidate.title)} "
    for name in row.option_values.keys() - set(row.condition_names):
        values = candidate.get_values(name)
        is_other_value = len(values) == 1 and row.option_values[name] not in values
        if is_other_value and f" {normalize_title(values.pop())} " in padded_title:
            return True
    return False
