"""The client of a dry run, which sends queries to the shop and simulates mutations.

Each mutation gets a successful response. State that a writer reads back after its write is kept in memory.
"""

import re
from collections import defaultdict
from typing import Any
from uuid import uuid4

from msgspec import json

from shelfsync.config.settings import ShopConfig
from shelfsync.core.home import Home
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import DRY_RUN_ID_PREFIX, format_gid, is_dry_run_id, parse_gid

_OPERATION = re.compile(r"(query|mutation) (\w+)")
_DEFAULT_SELECTED_OPTIONS = [{"name": "Title", "value": "Default Title"}]


class DryRunClient(ShopifyClient):
    """A `ShopifyClient` that never writes to the shop."""

    def __init__(self, home: Home, settings: ShopConfig) -> None:
        # `is_for_stock` stays False, because the reserved part of the rate limit is for real runs.
        super().__init__(home, settings)
        # The simulated results of `ProductVariants`. They are encoded to save memory in a large import.
        self.simulated_product_json_by_id: dict[str, bytes] = {}
        self._remote_products_by_id: dict[str, JsonObject] = {}
        # The simulated status and publication of products.
        self._product_states_by_gid: dict[str, JsonObject] = defaultdict(dict)
        self._publication_states_by_gid: dict[str, JsonObject] = {}
        self._simulated_sources_by_collection_gid: dict[str, JsonObject] = {}

    def send_request(self, document_text: str, variables: JsonObject, **options: Any) -> JsonObject:
        """Send a query or start a bulk query. Return a simulated response to any other mutation."""
        operation_match = _OPERATION.match(document_text)
        assert operation_match, "a document must start with its operation type and name"
        if operation_match[1] == "query" or operation_match[2] == "BulkRunQuery":
            return super().send_request(document_text, variables, **options)
        return {"data": {"payload": self.simulate_mutation(operation_match[2], variables)}}

    def fetch_field(self, operation_name: str, /, **variables: Any) -> Any:
        """Return the query's root field. For `ProductVariants`, include the effect of simulated writes."""
        if operation_name != "ProductVariants":
            return super().fetch_field(operation_name, **variables)
        product_id, state = parse_gid(variables["id"]), self._product_states_by_gid.get(variables["id"], {})
        if product_id in self.simulated_product_json_by_id:
            return json.decode(self.simulated_product_json_by_id[product_id]) | state
        product = super().fetch_field(operation_name, **variables)
        if product:
            nodes = list(product["variants"]["nodes"])
            if variables.get("after"):
                nodes = self._remote_products_by_id[product_id]["variants"]["nodes"] + nodes
            self._remote_products_by_id[product_id] = product | _build_variant_connection(nodes)
        return product and product | state

    def fetch_nodes_by_id(
        self, operation_name: str, ids: list[str], batch_size: int, **variables: Any
    ) -> dict[str, JsonObject | None]:
        """Return the nodes by id, with the effect of simulated writes. Simulated objects are None."""
        remote_ids = [gid for gid in ids if not is_dry_run_id(parse_gid(gid))]
        nodes_by_id = dict.fromkeys(ids) | super().fetch_nodes_by_id(
            operation_name, remote_ids, batch_size, **variables
        )
        for gid, node in nodes_by_id.items():
            if node and operation_name == "PageStates":
                nodes_by_id[gid] = self._publication_states_by_gid.setdefault(gid, node)
            elif (
                node
                and operation_name == "CollectionSources"
                and gid in self._simulated_sources_by_collection_gid
            ):
                node["sources"].append(self._simulated_sources_by_collection_gid[gid])
        return nodes_by_id

    def simulate_mutation(self, mutation_name: str, variables: JsonObject) -> JsonObject:
        """Return the payload of a successful mutation, with only the fields that writers read."""
        publication_state = self._publication_states_by_gid.get(variables.get("id", ""))
        if mutation_name == "Publish":
            self._product_states_by_gid[variables["id"]]["publishedAt"] = ""
        match mutation_name:
            case "ProductUpdate" if "status" in variables["product"]:
                product_input = variables["product"]
                self._product_states_by_gid[product_input["id"]]["status"] = product_input["status"]
            case "ProductCreate":
                return self._simulate_product_creation(variables["input"])
            case (
                "OptionsCreate"
                | "VariantsAdd"
                | "VariantsUpdate"
                | "VariantsRelabel"
                | "OptionsReorder"
                | "VariantsReorder"
            ):
                return self._simulate_variant_mutation(
                    parse_gid(variables["productId"]), mutation_name, variables
                )
            case "CollectionSourceCreate":
                source = {"id": _generate_gid("Source"), "title": variables["title"], "shareable": False}
                self._simulated_sources_by_collection_gid[variables["id"]] = source | {
                    "targetType": "PRODUCTS"
                }
            case "Publish" | "Unpublish" if publication_state:
                publication_state["publishedOnPublication"] = mutation_name == "Publish"
            case "TagsAdd" | "TagsRemove" if publication_state:
                publication_state["tags"] = [
                    tag for tag in publication_state["tags"] if tag.lower() not in variables["tags"]
                ]
                if mutation_name == "TagsAdd":
                    publication_state["tags"] += variables["tags"]
        return {}

    def _simulate_product_creation(self, product_input: JsonObject) -> JsonObject:
        options = [_build_option(option_input) for option_input in product_input["productOptions"]]
        nodes = []
        for variant_input in product_input["variants"]:
            selected_options = [
                {"name": value["optionName"], "value": value["name"]}
                for value in variant_input["optionValues"]
            ]
            nodes.append(_build_variant_node(variant_input, selected_options))
        gid = _generate_gid("Product")
        product = {
            "title": product_input["title"],
            "status": product_input["status"],
            "tags": [],
            "publishedAt": None,
            "importedAs": product_input["metafields"][0],
            "options": options,
        } | _build_variant_connection(nodes)
        self._store_product(parse_gid(gid), product)
        return {"product": {"id": gid, "variants": {"edges": [{"node": node} for node in nodes]}}}

    def _simulate_variant_mutation(
        self, product_id: str, mutation_name: str, variables: JsonObject
    ) -> JsonObject:
        """Apply a mutation of options or variants to the simulated product, and return its payload."""
        if mutation_name == "VariantsUpdate" and "optionValues" not in variables["variants"][0]:
            return {}
        product = self._load_product(product_id)
        if product is None:
            return {"productVariants": []}
        if mutation_name == "OptionsCreate":
            _add_options(product, variables["options"])
        elif mutation_name == "OptionsReorder":
            _reorder_option_values(product, variables["options"])
        nodes = product["variants"]["nodes"]
        if mutation_name == "VariantsReorder":
            positions_by_gid = {item["id"]: item["position"] for item in variables["positions"]}
            nodes.sort(key=lambda node: positions_by_gid.get(node["id"], len(positions_by_gid)))
        for variant_input in variables.get("variants", ()):
            selected_options = [
                _resolve_selected_option(product, value) for value in variant_input["optionValues"]
            ]
            if mutation_name == "VariantsAdd":
                nodes.append(_build_variant_node(variant_input, selected_options))
            else:
                updated_node = next(node for node in nodes if node["id"] == variant_input["id"])
                updated_node["selectedOptions"] = selected_options
        self._store_product(product_id, product)
        return {"productVariants": nodes}

    def _load_product(self, product_id: str) -> JsonObject | None:
        """Return the simulated product, or else the shop's product, or None if it has been deleted."""
        if product_id in self.simulated_product_json_by_id:
            return json.decode(self.simulated_product_json_by_id[product_id], type=JsonObject)
        if product_id not in self._remote_products_by_id:
            # This happens when an earlier run built the write and got no response.
            self._cache_remote_product(product_id)
        return self._remote_products_by_id.get(product_id)

    def _cache_remote_product(self, product_id: str) -> None:
        """Request each page of the product's variants, which `fetch_field` caches."""
        cursor = None
        while True:
            product = self.fetch_field("ProductVariants", id=format_gid("Product", product_id), after=cursor)
            if not product or not product["variants"]["pageInfo"]["hasNextPage"]:
                return
            cursor = product["variants"]["pageInfo"]["endCursor"]

    def _store_product(self, product_id: str, product: JsonObject) -> None:
        derived_fields = {"hasOnlyDefaultVariant": _has_only_default_variant(product)}
        self.simulated_product_json_by_id[product_id] = json.encode(product | derived_fields)


def _add_options(product: JsonObject, option_inputs: list[JsonObject]) -> None:
    """Add options to `product`, replacing the default option. Each variant gets their first values."""
    nodes = product["variants"]["nodes"]
    if _has_only_default_variant(product):
        product["options"] = []
        nodes[0]["selectedOptions"] = []
    new_options = [_build_option(option_input) for option_input in option_inputs]
    product["options"] = product["options"] + new_options
    first_values = [
        {"name": option["name"], "value": option["optionValues"][0]["name"]} for option in new_options
    ]
    for node in nodes:
        node["selectedOptions"] = node["selectedOptions"] + first_values


def _reorder_option_values(product: JsonObject, option_inputs: list[JsonObject]) -> None:
    """Sort each option's values like those in `option_inputs`. Unlisted values go last.

    As in Shopify, the variants are then sorted by their values.
    """
    for option, option_input in zip(product["options"], option_inputs, strict=False):
        indexes_by_id = {value["id"]: index for index, value in enumerate(option_input["values"])}
        option["optionValues"].sort(key=lambda value: indexes_by_id.get(value["id"], len(indexes_by_id)))
    value_names = {
        option["name"]: [value["name"] for value in option["optionValues"]] for option in product["options"]
    }
    product["variants"]["nodes"].sort(
        key=lambda node: [value_names[item["name"]].index(item["value"]) for item in node["selectedOptions"]]
    )


def _resolve_selected_option(product: JsonObject, value_input: JsonObject) -> JsonObject:
    """Return the `selectedOptions` element for a value's id or name. Add a new name to `product`."""
    option = next(option for option in product["options"] if option["id"] == value_input["optionId"])
    names_by_id = {value["id"]: value["name"] for value in option["optionValues"]}
    name = value_input.get("name") or names_by_id[value_input["id"]]
    if name not in names_by_id.values():
        option["optionValues"].append({"id": _generate_gid("Value"), "name": name})
    return {"name": option["name"], "value": name}


def _build_option(option_input: JsonObject) -> JsonObject:
    values = [{"id": _generate_gid("Value"), "name": value["name"]} for value in option_input["values"]]
    return {"id": _generate_gid("Option"), "name": option_input["name"], "optionValues": values}


def _build_variant_node(variant_input: JsonObject, selected_options: list[JsonObject]) -> JsonObject:
    variant_id = _generate_id()
    return {
        "id": format_gid("ProductVariant", variant_id),
        "sku": variant_input["inventoryItem"]["sku"],
        "barcode": variant_input.get("barcode"),
        "selectedOptions": selected_options,
        "inventoryItem": {"id": format_gid("InventoryItem", variant_id)},
    }


def _build_variant_connection(nodes: list[JsonObject]) -> JsonObject:
    return {"variants": {"nodes": nodes, "pageInfo": {"hasNextPage": False}}}


def _has_only_default_variant(product: JsonObject) -> bool:
    return [node["selectedOptions"] for node in product["variants"]["nodes"]] == [_DEFAULT_SELECTED_OPTIONS]


def _generate_gid(type_name: str) -> str:
    return format_gid(type_name, _generate_id())


def _generate_id() -> str:
    """Return an id that neither Shopify nor another step of the same dry run can produce."""
    return DRY_RUN_ID_PREFIX + uuid4().hex
