"""Combines the loaded rows of all feeds into one listing per SKU, and selects its supplier."""
