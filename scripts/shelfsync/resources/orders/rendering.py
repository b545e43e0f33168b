"""Renders a supplier order as CSV or from a template. No value can become a formula, markup or a row."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment
from lxml import etree
from markupsafe import Markup

from shelfsync.config.orders import ADDRESS_FIELDS, LINE_FIELDS, PLACEHOLDER_PATTERN, OrdersConfig
from shelfsync.core.errors import ConfigError, ItemError

Values = Mapping[str, str | int]

SAMPLE_ORDER = {"reference": "1001-A", "order_name": "#1001", "date": "2027-01-31", "time": "12:00:00"}
SAMPLE_ADDRESS = dict.fromkeys(ADDRESS_FIELDS, "Sample") | {"country_code": "DE"}
SAMPLE_LINE: Values = {**dict.fromkeys(LINE_FIELDS, "1"), "line_number": 1, "quantity": 1, "cost": "1.00"}

# Line breaks, control characters, and the code points that XML forbids.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
# A spreadsheet may split a line at other delimiters than the file's, so a formula can also start after one.
_FORMULA_START = re.compile(r'(\A\s*"*|[,;|]"*|[,;|]\s+"*(?==))(?=[=@+-])')
_PHONE_OR_NUMBER = re.compile(r"[+-][\d ()/.-]*")
# Typographic and Latin characters that Unicode does not decompose.
_ASCII_SUBSTITUTES = str.maketrans("‘’‚“”„–—ŁłĐđØøı", "'''\"\"\"--LlDdOoi")


def neutralize_formula(cell: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could read `cell` as a formula."""
    return cell if _PHONE_OR_NUMBER.fullmatch(cell) else _FORMULA_START.sub(r"\1'", cell)


def _escape_delimited(text: str) -> str:
    """Remove what could end a cell, as a template may use any delimiter, with or without quotes."""
    return neutralize_formula(" ".join(re.sub("[,;|]", " ", text).replace('"', "'").split()))


# XML and HTML are escaped by Jinja.
_ESCAPE_BY_KIND: dict[str, Callable[[str], str]] = {
    "json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "csv": _escape_delimited,
    "tsv": lambda text: neutralize_formula(text.replace('"', "'")),
    "txt": neutralize_formula,
    "edifact": lambda text: re.sub("[?+:']", r"?\g<0>", text),
    # X12 has no escape character.
    "x12": lambda text: re.sub(r"[*~:>^|\\]", " ", text),
}


class OrderRenderer:
    """Renders the files of one supplier. Raise `ConfigError` if its template is missing or invalid."""

    def __init__(self, settings: OrdersConfig, home_directory: Path) -> None:
        self._settings = settings
        self._kind = settings.get_file_kind()
        self._template = self._load_template(home_directory, settings.template) if settings.template else None
        try:
            self.render_file(SAMPLE_ORDER, SAMPLE_ADDRESS, [SAMPLE_LINE, SAMPLE_LINE])
        except ItemError as error:
            raise ConfigError(f"a sample order cannot be written: {error}") from None

    def render_file(self, order: Values, address: Values, lines: Sequence[Values]) -> bytes:
        """Return the file. Raise `ItemError`, whose message has no value of `address`, if that fails."""
        order, address = self._clean_values(order), self._clean_values(address)
        lines = [self._clean_values(line) for line in lines]
        if self._template:
            text = self._render_template(self._template, {**order, "address": address, "lines": lines})
        else:
            text = self._render_csv({**order, **{f"address.{key}": address[key] for key in address}}, lines)
        try:
            content = text.encode(self._settings.encoding)
            if self._kind == "xml":
                etree.fromstring(content, etree.XMLParser(resolve_entities=False))
            elif self._kind == "json":
                json.loads(text)
        except UnicodeError:
            raise ItemError(f"it has a character that the encoding {self._settings.encoding} lacks") from None
        except (etree.XMLSyntaxError, json.JSONDecodeError) as error:
            raise ItemError(f"the file is not valid {self._kind.upper()} at line {error.lineno}") from None
        return content

    def _load_template(self, home_directory: Path, name: str) -> Template:
        path = home_directory / name
        escape = _ESCAPE_BY_KIND.get(self._kind)

        def escape_output(value: object) -> object:
            # The result of `tojson` is Markup, and is escaped already.
            return value if escape is None or isinstance(value, Markup) else escape(str(value))

        environment = SandboxedEnvironment(
            autoescape=escape is None,
            finalize=escape_output,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters["max_length"] = _require_max_length
        try:
            source = path.read_bytes().decode("utf-8-sig")
            environment.newline_sequence = "\r\n" if "\r\n" in source else "\n"
            return environment.from_string(source)
        except OSError as error:
            raise ConfigError(f"the template {path} cannot be read ({error.strerror})") from None
        except UnicodeDecodeError:
            raise ConfigError(f"the template {path} is not UTF-8 text") from None
        except TemplateSyntaxError as error:
            raise ConfigError(f"the template {path} is invalid at line {error.lineno}: {error}") from None

    def _clean_values(self, values: Values) -> Values:
        return {
            key: self._clean_text(item) if isinstance(item, str) else item for key, item in values.items()
        }

    def _clean_text(self, text: str) -> str:
        """Return `text` on one line, with substitutes for the characters that the encoding lacks."""

        def substitute_character(character: str) -> str:
            if character.encode(self._settings.encoding, "ignore"):
                return character
            decomposed = unicodedata.normalize("NFKD", character.translate(_ASCII_SUBSTITUTES))
            return decomposed.encode("ascii", "ignore").decode() or character

        text = unicodedata.normalize("NFC", _CONTROL_CHARACTERS.sub(" ", text)).strip()
        return text if text.isascii() else "".join(map(substitute_character, text))

    def _render_csv(self, order: Values, lines: Sequence[Values]) -> str:
        def render_cell(text: str, values: Values) -> str:
            cell = PLACEHOLDER_PATTERN.sub(lambda match: str(values[match[1]]), text)
            return text if cell == text else neutralize_formula(cell.strip())

        output = io.StringIO()
        writer = csv.writer(output, delimiter=self._settings.delimiter)
        if self._settings.header:
            writer.writerow(self._settings.columns)
        for line in lines:
            writer.writerow(render_cell(text, {**order, **line}) for text in self._settings.columns.values())
        return output.getvalue()

    def _render_template(self, template: Template, values: Mapping[str, Any]) -> str:
        try:
            return template.render(values)
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            # The message of any error can quote a value, so it is shown only for the sample.
            detail = error if values["address"] == SAMPLE_ADDRESS else type(error).__name__
            raise ItemError(f"the template failed ({detail})") from None


def _require_max_length(value: object, limit: int) -> str:
    """The filter `max_length`: return `value`, or raise `ItemError`, as a truncated address is wrong."""
    if len(str(value)) > limit:
        raise ItemError(f"a value has more than the template's max_length({limit}): shorten it in the order")
    return str(value)
