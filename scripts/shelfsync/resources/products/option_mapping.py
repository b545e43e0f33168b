"""Maps the feed's options to those of a product in the shop, which the merchant may have renamed.

A parameter `reference_pairs` is the options of the row being written. It provides the option names.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

from shelfsync.db.sql import Db
from shelfsync.model.product_content import EMPTY_CONTENT, OptionPairs, SkuContent
from shelfsync.model.products import Product, Variant
from shelfsync.resources.products import fields
from shelfsync.resources.products.remote_product import RemoteProduct
from shelfsync.resources.products.variant_options import (
    DEFAULT_OPTION,
    NUMBER_OPTION_NAMES,
    PLACEHOLDER_OPTION_VALUE,
    OptionRanking,
    assign_option_values,
    casefold_values,
    deduplicate_option_values,
    format_option_label,
    get_populated_options,
    remove_counter,
    reposition_option_value,
)
from shelfsync.resources.products.variant_order import get_custom_order
from shelfsync.shopify.errors import JsonObject
from shelfsync.store import manual_overrides, option_value_orders, product_contents, product_groups
from shelfsync.store.context import RunContext


class OptionMapper:
    """Computes option values for one product. `contents_by_variant_id` has the last applied contents.

    `overridden_variant_ids` are the variants whose option values did not follow a change in the feed.
    """

    def __init__(
        self,
        db: Db,
        product: Product,
        remote_product: RemoteProduct,
        contents_by_variant_id: Mapping[str, SkuContent],
        ranking: OptionRanking,
        overridden_variant_ids: Collection[str] = (),
    ) -> None:
        self._overridden_variant_ids = overridden_variant_ids
        self._db = db
        self.product = product
        self.remote_product = remote_product
        self._contents_by_variant_id = contents_by_variant_id
        self._ranking = ranking
        # By group key and option name. One mapper serves all variants of its product in a round.
        self._sort_keys: dict[tuple[str | None, str], Callable[[str], int | None]] = {}

    def get_option_pairs_by_variant_id(self, reference_pairs: OptionPairs) -> dict[str, OptionPairs]:
        """Return the feed's options of each linked variant.

        For a variant that was created without options, only the condition may be known.
        """
        condition_names = self._ranking.list_condition_option_names(reference_pairs)
        pairs_by_variant_id = {}
        for variant_id, content in self._contents_by_variant_id.items():
            pairs = fields.OPTIONS.get_value(content)
            if pairs is None:
                condition = fields.CONDITION.format_value(fields.CONDITION.get_value(content))
                pairs = [[name, condition if name in condition_names else ""] for name, _ in reference_pairs]
            pairs_by_variant_id[variant_id] = pairs
        return pairs_by_variant_id

    def get_option_indexes(
        self, option_names: Collection[str], reference_pairs: OptionPairs
    ) -> dict[str, int]:
        """Return the index of the remote option for each of `option_names` that has one.

        Prefer an option of the same name, then one that has the feed's values, then any that may be reused.
        """
        options = self.remote_product.options
        remote_indexes = {option.name.casefold(): index for index, option in enumerate(options)}
        indexes_by_name = {
            name: remote_indexes[name.casefold()]
            for name in option_names
            if name.casefold() in remote_indexes
        }
        if len(indexes_by_name) == len(option_names):
            return indexes_by_name
        pairs_by_variant_id = self.get_option_pairs_by_variant_id(reference_pairs)
        predicates: list[Callable[[str, int], bool]] = [
            partial(self._has_feed_values, pairs_by_variant_id),
            partial(self._has_corresponding_values, pairs_by_variant_id),
            lambda _, index: self._is_reusable(index),
        ]
        for is_match in predicates:
            for name in option_names:
                for index in range(len(options)):
                    is_unassigned = name not in indexes_by_name and index not in indexes_by_name.values()
                    if is_unassigned and is_match(name, index):
                        indexes_by_name[name] = index
        return indexes_by_name

    def list_implied_names(
        self, option_names: Collection[str], new_pairs: Sequence[OptionPairs]
    ) -> list[str]:
        """Return the `option_names` that have one value in all existing and new variants, except conditions.

        A product for one colour needs no colour option.
        """
        known_pairs = [*self.get_option_pairs_by_variant_id(new_pairs[0]).values()]
        condition_names = self._ranking.list_condition_option_names(new_pairs[0])
        implied_names = []
        for name in option_names:
            known_values = {
                get_populated_options(pairs).get(name, "").casefold() for pairs in known_pairs
            } - {""}
            new_values = {get_populated_options(pairs).get(name, "").casefold() for pairs in new_pairs}
            if name not in condition_names and len(known_values) == 1 and new_values == known_values:
                implied_names.append(name)
        return implied_names

    def assign_new_variant_values(
        self, new_pairs: Sequence[OptionPairs], option_indexes: dict[str, int], sold_out_ids: Collection[str]
    ) -> tuple[list[list[str]], dict[str, list[str]]]:
        """Return the result of `assign_option_values` for new variants with the options `new_pairs`."""
        options = self.remote_product.options
        number_index = next(
            (index for index, option in enumerate(options) if option.name in NUMBER_OPTION_NAMES), None
        )
        requested_values = []
        for option_pairs in new_pairs:
            feed_values = get_populated_options(option_pairs)
            values = [PLACEHOLDER_OPTION_VALUE] * len(options)
            if feed_values.keys() - option_indexes.keys():
                # An unmapped option with a single value may be the implied one under another name.
                for index, option in enumerate(options):
                    if len(option.value_ids_by_name) == 1 and index not in option_indexes.values():
                        (values[index],) = option.value_ids_by_name
            if number_index is not None:
                values[number_index] = ""
            for name in feed_values.keys() & option_indexes.keys():
                values[option_indexes[name]] = self._translate_value(option_pairs, name, option_indexes[name])
            requested_values.append(values)
        remote_values = self.remote_product.option_values_by_variant_id
        if number_index is not None:
            return assign_option_values(requested_values, remote_values, (), number_index)
        last_index = max(option_indexes.values(), default=-1)
        return assign_option_values(requested_values, remote_values, sold_out_ids, last_index)

    def build_updated_variant_values(
        self, variant: Variant, option_pairs: OptionPairs, option_names: Collection[str]
    ) -> list[str]:
        """Return the variant's remote values, with those of `option_names` taken from `option_pairs`."""
        values = list(self._get_remote_values(variant))
        option_indexes = self._get_named_option_indexes(option_pairs)
        for name, index in option_indexes.items():
            if name in option_names:
                values[index] = self._translate_value(option_pairs, name, index, variant.variant_id)
        used_combinations = self.remote_product.get_used_combinations(variant.variant_id)
        return deduplicate_option_values(values, used_combinations, max(option_indexes.values(), default=-1))

    def has_option_values(
        self,
        variant: Variant,
        option_pairs: OptionPairs,
        reference_pairs: OptionPairs,
        option_names: Collection[str],
    ) -> bool:
        """Return whether the variant has the values of `option_pairs` in each of `option_names`.

        Case, a counter, the spelling of a condition and the siblings' spelling of a value are ignored.
        """
        remote_values = self._get_remote_values(variant)
        condition_names = self._ranking.list_condition_option_names(reference_pairs)

        def has_value(name: str, index: int) -> bool:
            remote_value = remote_values[index].removesuffix(f" ({format_option_label(variant.sku)})")
            feed_value = get_populated_options(option_pairs).get(name, PLACEHOLDER_OPTION_VALUE)
            if name in condition_names and (label := self._ranking.get_condition_label(remote_value)):
                return label == self._ranking.get_condition_label(feed_value)
            spellings = [feed_value, self._translate_value(option_pairs, name, index, variant.variant_id)]
            remote_spellings = casefold_values([remote_value, remove_counter(remote_value)])
            return not set(remote_spellings).isdisjoint(casefold_values(spellings))

        option_indexes = self._get_named_option_indexes(reference_pairs)
        return all(has_value(name, index) for name, index in option_indexes.items() if name in option_names)

    def get_remote_pairs(self, variant: Variant, reference_pairs: OptionPairs) -> OptionPairs:
        """Return `reference_pairs` with the values that the variant shows, without their counters."""
        option_indexes = self._get_named_option_indexes(reference_pairs)
        remote_values = self._get_remote_values(variant)
        return [
            [name, remove_counter(remote_values[option_indexes[name]]) if name in option_indexes else value]
            for name, value in reference_pairs
        ]

    def get_remote_condition(self, variant: Variant, reference_pairs: OptionPairs) -> str | None:
        """Return the condition that the variant's options show, or None if they show no known one."""
        option_indexes = self._get_named_option_indexes(reference_pairs)
        for name in self._ranking.list_condition_option_names(reference_pairs):
            if name in option_indexes:
                return self._ranking.get_condition_label(
                    self._get_remote_values(variant)[option_indexes[name]]
                )
        return None

    def get_variant_order_to_keep(self) -> list[str]:
        """Return the custom order of the variants before any outstanding sort, or [] if there is none."""
        contents = self._contents_by_variant_id
        for content in contents.values():
            if content.variant.variant_order:
                return content.variant.variant_order
        unsorted_ids = {variant_id for variant_id, content in contents.items() if content.variant.is_unsorted}
        return get_custom_order(self.remote_product, unsorted_ids)

    def build_reorder_input(
        self, variant: Variant, option_pairs: OptionPairs, group_key: str | None
    ) -> list[JsonObject] | None:
        """Return the `options` input that moves the variant's values into position, or None if they are."""
        options = self.remote_product.options
        remote_orders = [list(option.value_ids_by_name) for option in options]
        orders = list(remote_orders)
        remote_values = self._get_remote_values(variant)
        for name, index in self.get_option_indexes(get_populated_options(option_pairs), option_pairs).items():
            if (group_key, name) not in self._sort_keys:
                feed_order = option_value_orders.get_value_order(self._db, group_key)
                self._sort_keys[group_key, name] = self._ranking.build_sort_key(
                    option_pairs, feed_order, name
                )
            get_sort_index = self._sort_keys[group_key, name]
            orders[index] = reposition_option_value(orders[index], remote_values[index], get_sort_index)
        if orders == remote_orders:
            return None
        return [
            {"id": option.id, "values": [{"id": option.value_ids_by_name[value]} for value in order]}
            for option, order in zip(options, orders, strict=True)
        ]

    @cached_property
    def _variant_ids_by_feed_value(self) -> dict[tuple[str, str], list[str]]:
        """The variants without an override, by option name and casefolded last applied value."""
        variant_ids_by_value = defaultdict(list)
        for variant_id in self.remote_product.option_values_by_variant_id:
            if variant_id not in self._overridden_variant_ids:
                content = self._contents_by_variant_id.get(variant_id, EMPTY_CONTENT)
                for name, value in get_populated_options(fields.OPTIONS.get_value(content) or []).items():
                    variant_ids_by_value[name, value.casefold()].append(variant_id)
        return variant_ids_by_value

    def _translate_value(
        self, option_pairs: OptionPairs, name: str, index: int, excluded_id: str | None = None
    ) -> str:
        """Return the shop's spelling of the option `name` in `option_pairs`: that of most siblings with it.

        A sibling's condition counts only if it means the same, because it may describe that copy alone.
        """
        value = get_populated_options(option_pairs).get(name, PLACEHOLDER_OPTION_VALUE)
        sibling_ids = self._variant_ids_by_feed_value.get((name, value.casefold()), ())
        remote_values = self.remote_product.option_values_by_variant_id
        counts = Counter(
            remove_counter(remote_values[variant_id][index])
            for variant_id in sibling_ids
            if variant_id != excluded_id
        )
        del counts[PLACEHOLDER_OPTION_VALUE]
        # A spelling that starts with the value is that value, with a note or a SKU appended.
        if not counts or any(f"{text} (".casefold().startswith(f"{value} (".casefold()) for text in counts):
            return value
        spelling = max(counts, key=counts.__getitem__)
        if remove_counter(value).casefold() == spelling.casefold():
            return value
        if name in self._ranking.list_condition_option_names(option_pairs):
            spelling = spelling.partition(" (")[0]
            label = self._ranking.get_condition_label(value)
            return spelling if label and label == self._ranking.get_condition_label(spelling) else value
        return spelling

    def _get_remote_values(self, variant: Variant) -> list[str]:
        return self.remote_product.option_values_by_variant_id[variant.variant_id or ""]

    def _get_named_option_indexes(self, option_pairs: OptionPairs) -> dict[str, int]:
        return self.get_option_indexes([name for name, _ in option_pairs if name], option_pairs)

    def _has_feed_values(self, pairs_by_variant_id: Mapping[str, OptionPairs], name: str, index: int) -> bool:
        """Return whether the remote option at `index` has values of the feed's option `name`."""
        is_condition_option = False
        for variant_id, pairs in pairs_by_variant_id.items():
            remote_values = self.remote_product.option_values_by_variant_id.get(variant_id)
            feed_value = get_populated_options(pairs).get(name, "")
            if remote_values and remote_values[index].casefold() == feed_value.casefold():
                return True
            is_condition_option |= name in self._ranking.list_condition_option_names(pairs)
        value_names = self.remote_product.options[index].value_ids_by_name
        return is_condition_option and any(map(self._ranking.get_condition_label, value_names))

    def _has_corresponding_values(
        self, pairs_by_variant_id: Mapping[str, OptionPairs], name: str, index: int
    ) -> bool:
        """Return whether several values of the feed's option `name` map one to one to those at `index`."""
        remote_values = self.remote_product.option_values_by_variant_id
        value_pairs = {
            (get_populated_options(pairs).get(name), remote_values[variant_id][index])
            for variant_id, pairs in pairs_by_variant_id.items()
            if variant_id in remote_values and name in get_populated_options(pairs)
        }
        # If each variant has its own pair, any two options would correspond.
        if not 1 < len(value_pairs) < len(pairs_by_variant_id):
            return False
        return all(len(set(values)) == len(value_pairs) for values in zip(*value_pairs, strict=True))

    def _is_reusable(self, index: int) -> bool:
        """Return whether the remote option at `index` is Shopify's default, or shelfsync's own."""
        name = self.remote_product.options[index].name
        return name not in NUMBER_OPTION_NAMES and (
            self.product.created_at is not None or name == DEFAULT_OPTION[0]
        )


def load_option_mapper(run: RunContext, product: Product, remote_product: RemoteProduct) -> OptionMapper:
    """Return a mapper with the stored contents of the product's linked variants."""
    variants = product_groups.get_variants_by_product_id(run.db, [product.id])[product.id]
    contents_by_sku = product_contents.get_last_applied_by_sku(run.db, [variant.sku for variant in variants])
    contents_by_variant_id = {
        variant.variant_id or "": contents_by_sku.get(variant.sku, EMPTY_CONTENT) for variant in variants
    }
    overrides_by_sku = manual_overrides.get_overridden_values_by_sku(run.db, contents_by_sku)
    overridden_ids = {
        variant.variant_id or ""
        for variant in variants
        if fields.OPTIONS.key in overrides_by_sku[variant.sku]
    }
    ranking = OptionRanking(*run.config.list_product_settings())
    return OptionMapper(run.db, product, remote_product, contents_by_variant_id, ranking, overridden_ids)
