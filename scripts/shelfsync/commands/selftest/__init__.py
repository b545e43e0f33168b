"""`shelfsync selftest`: checks the sync's assumptions about Shopify on a temporary draft product."""
