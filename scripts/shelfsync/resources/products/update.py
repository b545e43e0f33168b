"""The state of one SKU's update: its last applied, desired and remote content."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from shelfsync.model.product_content import FieldValue, SkuContent, UpdatePolicy
from shelfsync.model.products import Product, Variant
from shelfsync.resources.products import content_diff, fields
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.option_mapping import OptionMapper
from shelfsync.resources.products.shop_values import get_gallery, select_image_urls
from shelfsync.shopify.errors import JsonObject
from shelfsync.store.product_images import ImageRecord


class UpdateStep(NamedTuple):
    """One mutation of an update."""

    mutation: str
    variables: JsonObject
    # The last applied content once the mutation has succeeded.
    resulting_content: SkuContent
    # For the write history: by field key, the text that is written if it differs from the content's.
    written_texts: dict[str, str] | None = None
    # For the write history: the shop values of the fields that are not scalar, before the step.
    replaced_values: Mapping[str, FieldValue] | None = None


class VariantImageState(NamedTuple):
    """The image of a variant whose product has several variants."""

    # The media that the variant shows.
    remote_media_id: str | None
    # The media that shelfsync added to the product, for any of its SKUs.
    managed_media_ids_by_url: dict[str, str]


@dataclass(slots=True)
class RemoteContent:
    """What the shop has for the pending fields and commands. Anything else may be unread."""

    # By field key. A key is missing if the product or the variant has been deleted.
    values: dict[str, FieldValue | None] = field(default_factory=dict)
    # The product's status and the variant's SKU.
    status: str | None = None
    sku: str | None = None
    has_read_media: bool = False
    media_nodes: list[JsonObject] = field(default_factory=list)
    # The detached images of `ContentUpdate.shop_values` whose files still exist.
    restorable_media_ids: list[str] = field(default_factory=list)
    variant_image: VariantImageState | None = None
    # The media that shelfsync has added and replaced, and that no variant shows.
    removable_media_ids: list[str] = field(default_factory=list)
    option_mapper: OptionMapper | None = None
    # By field key, the result of `FieldSpec.read_base_input`.
    base_inputs: dict[str, JsonObject] = field(default_factory=dict)
    publication_ids_by_channel: dict[str, str] = field(default_factory=dict)

    @property
    def usable_media_nodes(self) -> list[JsonObject]:
        """The product's media, except those that Shopify has failed to fetch."""
        return [node for node in self.media_nodes if node["status"] != "FAILED"]


@dataclass(slots=True)
class ContentUpdate:
    """The inputs of the three-way merge for one SKU. `last_applied` advances as fields are settled."""

    variant: Variant
    product: Product
    last_applied: SkuContent
    desired: SkuContent
    # For each field with a manual override, the value that was last applied before the override.
    overridden_values: Mapping[str, FieldValue | None] = field(default_factory=dict)
    managed_images: list[ImageRecord] = field(default_factory=list)
    remote: RemoteContent = field(default_factory=RemoteContent)
    # The merchant's values to write instead of those of `desired`, which still become the last applied ones.
    shop_values: Mapping[str, FieldValue] = field(default_factory=dict)
    # As in `ProductValue`.
    expected_values: Mapping[str, FieldValue] = field(default_factory=dict)
    unarchived_status: str | None = None

    @property
    def sku(self) -> str:
        return self.variant.sku

    @property
    def title(self) -> str:
        """The title from which the alt texts of images are made."""
        return fields.TITLE.get_value(self.desired) or self.desired.variant.identity.title or ""

    @property
    def desired_values(self) -> dict[str, FieldValue]:
        """The field values to write, without blank ones. For the images, see `list_desired_image_urls`."""
        return {key: value for key, value in {**self.desired.fields, **self.shop_values}.items() if value}

    def get_desired_value(self, key: str) -> FieldValue | None:
        """Return the value to write to the field `key`, or None if it is blank."""
        return self.shop_values.get(key, self.desired.get_value(key)) or None

    def list_desired_image_urls(self) -> list[str]:
        return select_image_urls(fields.IMAGES.get_value(self.desired) or [], get_gallery(self.shop_values))

    def get_product_status(self, content: SkuContent) -> str:
        """Return the Shopify status that corresponds to `content.is_archived`."""
        return "ARCHIVED" if content.is_archived else self.unarchived_status or "ACTIVE"

    def list_pending_keys(self) -> list[str]:
        """Return the keys of the fields that are not settled yet."""
        return content_diff.list_pending_keys(self.last_applied, self.desired)

    def list_pending_commands(self) -> list[Command]:
        """Return the commands that are not settled yet."""
        return content_diff.list_pending_commands(self.last_applied, self.desired)

    def list_changed_option_names(self) -> list[str]:
        """Return the options whose value the feed has changed or, if the field has a policy, all options."""
        key = fields.OPTIONS.key
        old_pairs = [] if self.get_policy(key) else fields.OPTIONS.get_value(self.last_applied) or []
        return [pair[0] for pair in fields.OPTIONS.get_value(self.desired) or () if pair not in old_pairs]

    def get_remote_condition(self, key: str) -> str | None:
        """Return the condition that the shop shows in the pending field `key`, if that field has one."""
        if key == fields.OPTIONS.key and self.remote.option_mapper:
            option_pairs = fields.OPTIONS.get_value(self.desired) or []
            return self.remote.option_mapper.get_remote_condition(self.variant, option_pairs)
        metafield = self.remote.values.get(key) if key == fields.CONDITION.key else None
        return fields.get_field_spec(key).format_value(metafield) or None

    def get_policy(self, key: str) -> UpdatePolicy | None:
        """Return the policy that applies to the field `key` in this update."""
        policy = content_diff.get_field_policy(key, self.last_applied, self.desired)
        if policy is UpdatePolicy.REPLACE and self._has_manually_set_barcode():
            return None
        return policy

    def build_applied_content(self, keys: Collection[str], commands: Collection[Command] = ()) -> SkuContent:
        """Return what `last_applied` becomes once the fields `keys` and `commands` have been applied."""
        return content_diff.copy_applied_fields(self.last_applied, self.desired, keys, commands)

    def record_fields_as_applied(self, keys: Collection[str], commands: Collection[Command] = ()) -> None:
        """Add the fields `keys` and `commands` to `last_applied`, because they need no write."""
        self.last_applied = self.build_applied_content(keys, commands)

    def _has_manually_set_barcode(self) -> bool:
        """Return whether the shop already has the new barcode, which an update would write last."""
        spec = fields.BARCODE
        barcode = spec.get_value(self.desired)
        remote_barcode = self.remote.values.get(spec.key)
        if not barcode or spec.are_values_equal(spec.get_value(self.last_applied), barcode):
            return False
        return isinstance(remote_barcode, str) and spec.are_values_equal(remote_barcode, barcode)
