"""Runs steps on a copy of the state and reports what they would write."""
