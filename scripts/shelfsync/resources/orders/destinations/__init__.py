"""Delivers order files, with one module for each kind of destination."""
