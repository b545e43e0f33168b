"""Downloads feed files, with one module for each protocol."""
