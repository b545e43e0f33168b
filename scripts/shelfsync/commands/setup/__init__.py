"""The `init` and `doctor` commands, which create and check a home directory."""
