"""Plans the publication of a product in the sales channels of `products.channels`."""

from typing import cast

from shelfsync.engine.merge import merge_set
from shelfsync.model.product_content import UpdatePolicy
from shelfsync.resources.products import content_diff
from shelfsync.resources.products.optional_fields import CHANNELS
from shelfsync.resources.products.update import ContentUpdate, UpdateStep
from shelfsync.shopify.ids import format_gid


def plan_channel_step(update: ContentUpdate) -> UpdateStep | None:
    """Unpublish the product from the channels that are no longer listed, and then publish it in new ones.

    A channel that the merchant has removed is added again only if the field has a policy.
    """
    key, ids_by_name = CHANNELS.key, update.remote.publication_ids_by_channel
    last_names = CHANNELS.get_value(update.last_applied) or []
    desired_names = cast(list[str], update.get_desired_value(key) or [])
    remote_names = cast(list[str], update.remote.values.get(key) or [])
    last_ids, desired_ids, remote_ids = (
        {ids_by_name[name] for name in names if name in ids_by_name}
        for names in (last_names, desired_names, remote_names)
    )
    is_forced = update.get_policy(key) not in (None, UpdatePolicy.RESTORE)
    merge = merge_set(last_ids, desired_ids, remote_ids, previously_desired=set() if is_forced else last_ids)
    if not (merge.to_add or merge.to_remove):
        return None

    resulting_content = update.build_applied_content([key])
    if merge.to_add and merge.to_remove:
        # The field stays pending, so the next step adds the new channels.
        kept_names = [name for name in last_names if ids_by_name.get(name) in desired_ids]
        resulting_content = content_diff.replace_fields(update.last_applied, {key: kept_names})
    mutation = "ChannelsUnpublish" if merge.to_remove else "ChannelsPublish"
    variables = {
        "id": format_gid("Product", update.product.id),
        "input": [{"publicationId": gid} for gid in sorted(merge.to_remove or merge.to_add)],
    }
    replaced_values = None if remote_ids == last_ids else {key: remote_names}
    return UpdateStep(mutation, variables, resulting_content, replaced_values=replaced_values)
