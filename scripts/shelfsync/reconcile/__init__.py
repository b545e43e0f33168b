"""Exports the whole shop and reconciles the database with it."""
