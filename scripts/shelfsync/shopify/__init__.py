"""The client of Shopify's GraphQL Admin API."""
