"""The implementation of the commands that an operator runs."""
