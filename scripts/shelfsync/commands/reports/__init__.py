"""Read-only reports: status, explain, list and changes."""
