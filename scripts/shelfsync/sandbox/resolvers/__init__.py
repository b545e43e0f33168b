"""All resolvers, by `Type.field`. To serve more of the API, add a .graphql file and list its module here.

A resolver takes the parent object and a `FieldContext`. Error messages imitate Shopify's, so keep their text.
A mutation validates all its input before it writes anything.
"""

from shelfsync.sandbox.resolvers import (
    bulk,
    collections,
    fulfillment_orders,
    inventory,
    media,
    metafields,
    orders,
    product_mutations,
    product_options,
    product_set,
    products,
    publications,
    shop,
    variants,
)

MODULES = (
    bulk,
    collections,
    fulfillment_orders,
    inventory,
    media,
    metafields,
    orders,
    product_mutations,
    product_options,
    product_set,
    products,
    publications,
    shop,
    variants,
)
RESOLVERS = {field: resolver for module in MODULES for field, resolver in module.resolvers.items()}
