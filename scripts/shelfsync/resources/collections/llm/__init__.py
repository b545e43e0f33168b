"""Classifies books with a large language model (LLM) through a chat-completions API."""
