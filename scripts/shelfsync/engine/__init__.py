"""Marking, bulk holds, merges and dispatch, independent of the resource type."""
