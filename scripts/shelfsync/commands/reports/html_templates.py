"""Configures Jinja for the HTML reports."""

from pathlib import Path

import jinja2


def create_template_environment(module_file: str) -> jinja2.Environment:
    """Return an environment for the templates in the directory of `module_file`.

    It escapes every value, so that supplier text cannot inject markup.
    """
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(module_file).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
