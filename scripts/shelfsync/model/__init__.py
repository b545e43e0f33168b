"""Typed records and pure domain rules. Nothing here does I/O."""
