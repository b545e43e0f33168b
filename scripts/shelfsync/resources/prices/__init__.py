"""Keeps the price, compare-at price and cost of each variant equal to the feeds."""
