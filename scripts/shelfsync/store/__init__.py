"""All SQL of the sync. Each table has one module that writes it."""
