"""Evaluates the LLM or the local classifier on a file of labelled books."""
