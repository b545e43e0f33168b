"""Builds, deduplicates and orders the option values of variants."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

from shelfsync.config.products import MAX_OPTIONS, ProductsConfig
from shelfsync.core.parsing.text import MAX_FIELD_LENGTH, format_plain_field
from shelfsync.model.product_content import OptionPairs
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.resources.products.size_order import SIZE_RANK_LIMIT, get_size_rank, is_size_option

# Stands for a blank value, because Shopify requires a value for every option.
PLACEHOLDER_OPTION_VALUE = "–"
# The option that distinguishes the rows of a group if none has any option value.
NUMBER_OPTION_NAME = "Nr."
# Products that release 0.2 created have the second name.
NUMBER_OPTION_NAMES = (NUMBER_OPTION_NAME, "SKU")
# The name and the value that Shopify gives a product without options.
DEFAULT_OPTION = ("Title", "Default Title")
_MAX_LABEL_LENGTH = 150
# The suffix that `deduplicate_option_values` appends.
_COUNTER_SUFFIX = re.compile(r" \(\d{1,4}\)$")
# Also matches the SKU that release 0.2 appended.
_ANY_SUFFIX = re.compile(r" \([^()]*\)$")


def format_option_label(text: str) -> str:
    """Return `text` as a valid option name or value. Shopify reserves " / " for joining values."""
    return format_plain_field(text.replace(" / ", "/"), _MAX_LABEL_LENGTH)


def get_populated_options(option_pairs: OptionPairs) -> dict[str, str]:
    """Return the values by option name, without blank names, blank values and the default option."""
    return {name: value for name, value in option_pairs if name and value and (name, value) != DEFAULT_OPTION}


def format_option_values(values_by_option: Mapping[str, str]) -> str:
    """Return the options as text, as in "Size: M, Colour: Red"."""
    return ", ".join(f"{name}: {value}" for name, value in values_by_option.items())


def remove_counter(option_value: str) -> str:
    """Return `option_value` without the counter that `deduplicate_option_values` appends."""
    return _COUNTER_SUFFIX.sub("", option_value)


def deduplicate_option_values(
    option_values: list[str], used_combinations: set[tuple[str, ...]], option_index: int = -1
) -> list[str]:
    """Return a copy of `option_values` that is unique among a product's variants, ignoring case.

    On a collision, append " (2)" or the next free counter to the value at `option_index`. A blank value there
    becomes the bare counter. Add the result to `used_combinations`.
    """
    base_value = option_values[option_index][: MAX_FIELD_LENGTH - len(" (9999)")]
    unique_values, counter = list(option_values), 1
    unique_values[option_index] = option_values[option_index] or "1"
    while (combination := casefold_values(unique_values)) in used_combinations:
        counter += 1
        unique_values[option_index] = f"{base_value} ({counter})" if base_value else str(counter)
    used_combinations.add(combination)
    return unique_values


def assign_option_values(
    requested_values: Sequence[list[str]],
    values_by_variant_id: Mapping[str, list[str]],
    sold_out_ids: Collection[str],
    option_index: int,
) -> tuple[list[list[str]], dict[str, list[str]]]:
    """Return unique values for each new variant, and new values for the existing variants that they displace.

    Only a variant in `sold_out_ids` is displaced, so that the one for sale has the value without a counter.
    """
    ids_by_combination = {
        casefold_values(values): variant_id for variant_id, values in values_by_variant_id.items()
    }
    used_combinations = {
        combination
        for combination, variant_id in ids_by_combination.items()
        if variant_id not in sold_out_ids
    }
    new_values = [
        deduplicate_option_values(values, used_combinations, option_index) for values in requested_values
    ]
    used_combinations.update(ids_by_combination)
    displaced_values_by_id = {}
    for base_values, values in zip(requested_values, new_values, strict=True):
        if variant_id := ids_by_combination.get(casefold_values(values)):
            displaced_values_by_id[variant_id] = deduplicate_option_values(
                base_values, used_combinations, option_index
            )
    return new_values, displaced_values_by_id


def casefold_values(values: Iterable[str]) -> tuple[str, ...]:
    """Return a case-insensitive key for `values`. Shopify does not document whether their case matters."""
    return tuple(value.casefold() for value in values)


def build_new_product_options(
    option_pairs_by_sku: Mapping[str, OptionPairs],
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the option names of a new product, and each SKU's values for those options."""
    values_by_sku = {sku: get_populated_options(pairs) for sku, pairs in option_pairs_by_sku.items()}
    # Transposed, so that the names follow the order of `products.options` whichever row has them first.
    pairs_by_option = zip(*option_pairs_by_sku.values(), strict=False)
    used_names = (name for pairs in pairs_by_option for name in get_populated_options(list(pairs)))
    option_names = list(dict.fromkeys(used_names))[:MAX_OPTIONS]
    if not option_names and len(option_pairs_by_sku) == 1:
        default_name, default_value = DEFAULT_OPTION
        return [default_name], {sku: [default_value] for sku in option_pairs_by_sku}
    if not option_names:
        return [NUMBER_OPTION_NAME], {sku: [str(number)] for number, sku in enumerate(values_by_sku, start=1)}

    used_combinations: set[tuple[str, ...]] = set()
    # Values that differ only in case all get the first spelling.
    spellings: dict[tuple[str, str], str] = {}
    unique_values_by_sku = {}
    for sku, values_by_option in values_by_sku.items():
        values = []
        for name in option_names:
            value = values_by_option.get(name, PLACEHOLDER_OPTION_VALUE)
            values.append(spellings.setdefault((name, value.casefold()), value))
        unique_values_by_sku[sku] = deduplicate_option_values(values, used_combinations)
    return option_names, unique_values_by_sku


def reposition_option_value(
    option_values: Sequence[str], moved_value: str, get_sort_index: Callable[[str], int | None]
) -> list[str]:
    """Return `option_values` with `moved_value` moved up, before the first value that sorts after it.

    The other values keep their order, which the merchant may have chosen.
    """
    values = [value for value in option_values if value != moved_value]
    target_index = option_values.index(moved_value)
    sort_index = get_sort_index(moved_value)
    if sort_index is not None:
        for index, value in enumerate(values[:target_index]):
            other_index = get_sort_index(value)
            if other_index is not None and other_index > sort_index:
                target_index = index
                break
    values.insert(target_index, moved_value)
    return values


class OptionRanking:
    """Orders option values: by `option_order`, conditions and sizes by rank, and others as in the feed."""

    def __init__(self, settings: ProductsConfig, *feed_settings: ProductsConfig) -> None:
        """`feed_settings` are the versions of `settings` for the feeds that override it."""
        self._conditions = ConditionNormalizer(settings.conditions)
        self._labels = list(settings.conditions)
        self._default_options = settings.options
        self._value_orders_by_name = {
            format_option_label(name).casefold(): [format_option_label(str(value)) for value in values]
            for name, values in settings.option_order.items()
        }
        self._options_by_names = {
            tuple(map(format_option_label, other.options)): other.options
            for other in (*feed_settings, settings)
        }

    def list_condition_option_names(self, option_pairs: OptionPairs) -> list[str]:
        """Return the names in `option_pairs` of the options whose template contains `{condition}`."""
        names = tuple(name for name, _ in option_pairs)
        templates = self._options_by_names.get(names, self._default_options).values()
        return [name for name, template in zip(names, templates, strict=False) if "{condition}" in template]

    def get_condition_label(self, option_value: str) -> str | None:
        """Return the condition that `option_value` stands for, ignoring a suffix, or None."""
        label = self._conditions.normalize_condition(option_value)
        return label or self._conditions.normalize_condition(_ANY_SUFFIX.sub("", option_value))

    def get_condition_rank(self, option_value: str) -> int:
        """Return the index of the value's condition in `products.conditions`. An unknown one ranks last."""
        label = self.get_condition_label(option_value)
        return self._labels.index(label) if label else len(self._labels)

    def build_sort_key(
        self, option_pairs: OptionPairs, feed_value_order: Sequence[list[str]], option_name: str
    ) -> Callable[[str], int | None]:
        """Return a function that gives a value's position among those of `option_name`, or None if unknown.

        `feed_value_order` has, for each option in `option_pairs`, its values in feed order.
        """
        is_condition = option_name in self.list_condition_option_names(option_pairs)
        orders = zip(option_pairs, feed_value_order, strict=False)
        feed_values = next((values for (name, _), values in orders if name == option_name), [])
        configured_values = self._value_orders_by_name.get(option_name.casefold())
        is_size = configured_values != [] and is_size_option(option_name, feed_values)
        configured_indexes, feed_indexes = _index_values(configured_values or ()), _index_values(feed_values)

        @cache
        def get_sort_index(option_value: str) -> int | None:
            spellings = casefold_values([option_value, _ANY_SUFFIX.sub("", option_value)])
            # The offsets put configured values before sizes, and sizes before all other values.
            for text in filter(configured_indexes.__contains__, spellings):
                return configured_indexes[text] - 2 * SIZE_RANK_LIMIT
            if is_condition:
                return self.get_condition_rank(option_value)
            if is_size and (rank := get_size_rank(spellings[-1])) is not None:
                return rank - SIZE_RANK_LIMIT
            return next((feed_indexes[text] for text in spellings if text in feed_indexes), None)

        return get_sort_index

    def sort_skus(self, option_pairs_by_sku: Mapping[str, OptionPairs]) -> list[str]:
        """Return the SKUs, which are in feed order, in the order for a new product's variants.

        They are sorted by all their values only if sizes or `option_order` depart from the feed's order.
        """
        reference_pairs = next(iter(option_pairs_by_sku.values()))
        pairs_by_option = zip(*option_pairs_by_sku.values(), strict=False)
        feed_order = [list(dict.fromkeys(value for _, value in pairs)) for pairs in pairs_by_option]
        indexes_by_option, is_reordered = [], False
        for (name, _), values in zip(reference_pairs, feed_order, strict=False):
            get_sort_index = self.build_sort_key(reference_pairs, feed_order, name)
            indexes = [get_sort_index(value) or 0 for value in values]
            indexes_by_option.append(dict(zip(values, indexes, strict=True)))
            is_reordered |= min(indexes) < 0 and indexes != sorted(indexes)
        if not is_reordered:
            return self.sort_skus_by_condition(option_pairs_by_sku)

        def list_indexes(sku: str) -> list[int]:
            options = zip(indexes_by_option, option_pairs_by_sku[sku], strict=False)
            return [indexes_by_value[value] for indexes_by_value, (_, value) in options]

        return sorted(option_pairs_by_sku, key=list_indexes)

    def sort_skus_by_condition(self, option_pairs_by_sku: Mapping[str, OptionPairs]) -> list[str]:
        """Return the SKUs in a stable sort by condition rank."""

        def list_ranks(sku: str) -> list[int]:
            option_pairs = option_pairs_by_sku[sku]
            condition_names = self.list_condition_option_names(option_pairs)
            return [self.get_condition_rank(value) for name, value in option_pairs if name in condition_names]

        return sorted(option_pairs_by_sku, key=list_ranks)


def _index_values(values: Iterable[str]) -> dict[str, int]:
    """Return the first index of each casefolded value."""
    indexes_by_value: dict[str, int] = {}
    for index, value in enumerate(casefold_values(values)):
        indexes_by_value.setdefault(value, index)
    return indexes_by_value
