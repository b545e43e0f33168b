"""The SQLite connection, SQL helpers, the schema and its migrations."""
