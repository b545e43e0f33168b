"""Backups, pruning, heartbeats and the cron schedule."""
