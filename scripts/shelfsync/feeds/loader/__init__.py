"""Loads a file's records into `feed_rows` incrementally, parsing and writing only what has changed."""
