"""Quantities: the feed's quantity minus the units that orders reserve. docs/stock.md has the rules."""
