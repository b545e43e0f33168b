"""Reads a product's options and variants from the shop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shelfsync.resources.products.variant_options import casefold_values
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid, parse_gid

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient


@dataclass(slots=True)
class RemoteOption:
    """An option of a product in the shop."""

    id: str
    name: str
    # In the order in which the shop shows the values.
    value_ids_by_name: dict[str, str]

    def build_value_input(self, value: str) -> dict[str, str]:
        """Return the input that selects `value`, by id if it exists: a linked option accepts no name."""
        value_ids = {name.casefold(): value_id for name, value_id in self.value_ids_by_name.items()}
        if value.casefold() in value_ids:
            return {"optionId": self.id, "id": value_ids[value.casefold()]}
        return {"optionId": self.id, "name": value}


@dataclass(slots=True)
class RemoteProduct:
    """The options and variants of a product in the shop."""

    has_only_default_variant: bool
    status: str
    options: list[RemoteOption]
    # Each variant's values, in the order of `options`.
    option_values_by_variant_id: dict[str, list[str]]
    variant_nodes: list[JsonObject]
    title: str = ""
    tags: Sequence[str] = ()
    is_published: bool = True
    # Whether shelfsync created the product.
    is_imported: bool = False

    def get_used_combinations(self, excluded_variant_id: str | None = None) -> set[tuple[str, ...]]:
        """Return the casefolded option values of every variant except `excluded_variant_id`."""
        return {
            casefold_values(values)
            for variant_id, values in self.option_values_by_variant_id.items()
            if variant_id != excluded_variant_id
        }

    def get_values_by_option_name(self, option_values: list[str]) -> dict[str, str]:
        """Return `option_values`, which are in the order of `options`, by option name."""
        return {option.name: value for option, value in zip(self.options, option_values, strict=True)}

    def build_option_value_inputs(self, option_values: list[str]) -> list[dict[str, str]]:
        """Return a variant's `optionValues` input for values in the order of `options`."""
        options = zip(self.options, option_values, strict=True)
        return [option.build_value_input(value) for option, value in options]


def fetch_remote_product(shop: "ShopifyClient", product_id: str) -> RemoteProduct | None:
    """Return the product with all its variants, or None if it has been deleted."""
    variant_nodes: list[JsonObject] = []
    cursor = None
    while True:
        product_node = shop.fetch_field("ProductVariants", id=format_gid("Product", product_id), after=cursor)
        if not product_node:
            return None
        variant_nodes += product_node["variants"]["nodes"]
        page_info = product_node["variants"]["pageInfo"]
        if not page_info["hasNextPage"]:
            return parse_remote_product(product_node, variant_nodes)
        cursor = page_info["endCursor"]


def parse_remote_product(product_node: JsonObject, variant_nodes: list[JsonObject]) -> RemoteProduct:
    """Convert the result of the `ProductVariants` query."""
    options = [
        RemoteOption(node["id"], node["name"], {value["name"]: value["id"] for value in node["optionValues"]})
        for node in product_node["options"]
    ]
    values_by_variant_id = {}
    for node in variant_nodes:
        values_by_name = {selected["name"]: selected["value"] for selected in node["selectedOptions"]}
        values_by_variant_id[parse_gid(node["id"])] = [values_by_name[option.name] for option in options]
    return RemoteProduct(
        has_only_default_variant=product_node["hasOnlyDefaultVariant"],
        status=product_node["status"],
        title=product_node["title"],
        tags=product_node["tags"],
        is_published=product_node["publishedAt"] is not None,
        is_imported=product_node["importedAs"] is not None,
        options=options,
        option_values_by_variant_id=values_by_variant_id,
        variant_nodes=variant_nodes,
    )
