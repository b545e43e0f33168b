"""Approves, rejects and retries pending changes."""
