"""Assigns books to the shop's genre collections."""
