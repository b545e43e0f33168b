"""Matches supplier items to the shop's variants."""
