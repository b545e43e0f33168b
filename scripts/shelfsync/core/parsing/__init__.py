"""Parses cell values: numbers, barcodes and text."""
