"""A local linear classifier that is trained on the shop's existing collection memberships."""
