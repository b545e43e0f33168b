"""Fetches, archives, parses and loads supplier feed files."""
