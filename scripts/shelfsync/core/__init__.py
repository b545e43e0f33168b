"""Utilities that depend on no other package: errors, time, money, hashing, batching, locks and parsing."""
