"""The schema of `shelfsync.toml`, with one module per section. docs/configuration.md describes each key."""
