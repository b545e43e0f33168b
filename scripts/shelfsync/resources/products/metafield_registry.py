"""Creates the definitions of product metafields in the shop."""

from collections.abc import Iterable

from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.model.product_content import SkuContent
from shelfsync.resources.products import fields
from shelfsync.resources.products.field_spec import FieldKind
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import format_errors, get_error_code
from shelfsync.shopify.mutations import send_mutations


class MetafieldRegistry:
    """Caches the shop's metafield definitions for one run."""

    def __init__(self, shop: ShopifyClient) -> None:
        self._shop = shop
        # By namespace and key.
        self._defined_types: dict[str, dict[str, str]] = {}

    def ensure_definitions(self, content: SkuContent, keys: Iterable[str]) -> None:
        """Define the metafields among `keys` that have a value in `content`."""
        for key in fields.filter_keys(keys, FieldKind.METAFIELD):
            if metafield := fields.get_field_spec(key).get_value(content):
                metafield_type, _ = metafield
                self.ensure_definition(key, metafield_type)

    def ensure_definition(self, qualified_key: str, metafield_type: str) -> None:
        """Define the metafield `namespace.key` if need be. Raise `ConfigError` if it has another type."""
        identifier = fields.build_metafield_identifier(qualified_key)
        namespace, key = identifier["namespace"], identifier["key"]
        if namespace not in self._defined_types:
            nodes = self._shop.fetch_all_pages("MetafieldDefinitions", namespace=namespace)
            self._defined_types[namespace] = {node["key"]: node["type"]["name"] for node in nodes}
        types_by_key = self._defined_types[namespace]
        if key not in types_by_key:
            self._create_definition(namespace, key, metafield_type)
            types_by_key[key] = metafield_type
        if types_by_key[key] != metafield_type:
            raise ConfigError(
                f"The shop defines the metafield {qualified_key} as {types_by_key[key]}, not "
                f"{metafield_type}: change its definition in the admin, or its entry under "
                "products.metafields."
            )

    def _create_definition(self, namespace: str, key: str, metafield_type: str) -> None:
        definition = {
            "namespace": namespace,
            "key": key,
            "name": f"{namespace} {key}".title(),
            "type": metafield_type,
            "ownerType": "PRODUCT",
        }
        (response,) = send_mutations(self._shop, "MetafieldDefinitionCreate", [{"definition": definition}])
        # TAKEN means that an earlier attempt, whose response was lost, has created it.
        if any(get_error_code(error) != "TAKEN" for error in response.errors):
            raise ShelfsyncError(
                f"Shopify refused to define the metafield {namespace}.{key}: {format_errors(response.errors)}"
            )
