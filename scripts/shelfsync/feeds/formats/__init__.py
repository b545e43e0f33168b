"""Parses the supported file formats. Each parser presents a file to the loader as a `FeedTable`."""
