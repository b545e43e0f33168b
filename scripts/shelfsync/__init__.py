"""The library that the scripts share."""

# The only definition of the version. pyproject.toml reads it from here.
__version__ = "0.3.0"
