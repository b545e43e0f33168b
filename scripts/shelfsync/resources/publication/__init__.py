"""Publishes and unpublishes products and variants in the Online Store."""
