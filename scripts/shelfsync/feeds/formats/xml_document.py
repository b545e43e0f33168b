"""Streams XML as nodes. Namespaces are dropped, and no external resource is read."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from html import escape
from html.entities import name2codepoint
from itertools import chain
from typing import Any

from lxml import etree

from shelfsync.core.errors import InvalidFeedError
from shelfsync.feeds.formats.decoding import SET_ENCODING_HINT, TextDecoder, strip_bom
from shelfsync.feeds.formats.paths import TEXT_KEY, Node, attach_node_name, is_step_match
from shelfsync.feeds.formats.tree import (
    MAX_NESTING_DEPTH,
    NodeBatch,
    PathSteps,
    read_sample_blocks,
    validate_record_size,
)

Element = Any
# Each level of mixed content holds a copy of all markup below it, so deeper levels hold only their own text.
_MAX_MARKUP_LEVELS = 4

_HTML_TAG_PATTERN = re.compile("p|div|span|br|ul|ol|dl|b|i|u|em|strong|a|img|h[1-6]|table|blockquote")
_NAMESPACE_DECLARATION_PATTERN = re.compile(r' xmlns(:\w+)?="[^"]*"')
# .NET declares UTF-16 in UTF-8 files. Real UTF-16 does not match, because it has two bytes per character.
_FALSE_UTF16_DECLARATION_PATTERN = re.compile(rb"<\?xml[^>]*encoding=.utf-16", re.IGNORECASE)
# Exporters often declare one of these code pages and write UTF-8.
_CODE_PAGE_DECLARATION_PATTERN = re.compile(
    rb"<\?xml[^>]*encoding=.(iso-8859-(?:1|2|15)|latin1|windows-125[02])['\"]", re.IGNORECASE
)


class _HtmlEntityResolver(etree.Resolver):
    """Replaces any external DTD with the HTML entities, which the DTDs of ONIX and RSS define."""

    def resolve(self, url: object, public_id: object, context: object) -> Any:  # type: ignore[override]
        return self.resolve_string(_build_html_entity_dtd(), context)  # type: ignore[call-arg]


@cache
def _build_html_entity_dtd() -> str:
    return "".join(f'<!ENTITY {name} "&#{code};">' for name, code in name2codepoint.items() if code > 127)


class XmlDocument:
    """Implements `TreeDocument` for XML. `encoding`, if given, overrides the XML declaration."""

    def __init__(self, blocks: Iterator[bytes], encoding: str | None) -> None:
        if encoding:
            blocks = TextDecoder(blocks, encoding).iter_blocks()
        blocks = strip_bom(blocks)
        sample_blocks = read_sample_blocks(chain([next(blocks).lstrip()], blocks))
        self._blocks: Iterator[bytes] = chain(sample_blocks, blocks)
        # None leaves the decoding to lxml, which follows the declaration.
        self._parser_encoding = None
        code_page = _CODE_PAGE_DECLARATION_PATTERN.match(sample_blocks[0])
        if encoding or _FALSE_UTF16_DECLARATION_PATTERN.match(sample_blocks[0]):
            self._parser_encoding = "utf-8"
        elif code_page:
            self._parser_encoding = "utf-8"
            blocks = TextDecoder(
                self._blocks, None, declared_encoding=code_page[1].decode()
            ).iter_valid_blocks()
            sample_blocks = read_sample_blocks(blocks)
            self._blocks = chain(sample_blocks, blocks)

        parser = self._create_parser(None)
        with _translate_syntax_errors(parser):
            parser.feed(b"".join(sample_blocks))
            self._sample_root: Element = next((element for _, element in parser.read_events()), None)
            if self._sample_root is None:
                self._sample_root = parser.close()
        # The record within which the parser stopped at the end of the last block.
        self._open_record: Element = None
        self.set_tag_aliases({})
        self.root_name = self._get_name(self._sample_root.tag)

    def set_tag_aliases(self, aliases: Mapping[str, str]) -> None:
        """Rename elements by `aliases` from now on, and rebuild `sample` with the new names."""

        @lru_cache(maxsize=5000)
        def get_name(tag: str) -> str:
            local_name = tag.rpartition("}")[2]
            return aliases.get(local_name, local_name)

        self._get_name: Callable[[str], str] = get_name
        self.sample = [self._build_document_node(self._sample_root)]

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return no alternatives, because XML declares its code page."""
        return []

    def iter_node_batches(self, steps: PathSteps) -> Iterator[NodeBatch]:
        """Yield the nodes at `steps`, one batch for each block."""
        parser = self._create_parser(self._sample_root.tag)
        root = None
        open_record = None
        open_record_bytes = open_record_node_count = 0
        with _translate_syntax_errors(parser):
            for block in self._blocks:
                parser.feed(block)
                for _, element in parser.read_events():
                    if root is None:
                        root = element
                self._open_record = None
                yield [] if root is None else list(self._extract_records(root, steps, is_open=True))
                if self._open_record is open_record:
                    open_record_bytes += len(block)
                    # An upper bound of the elements and attributes.
                    open_record_node_count += block.count(b"<") - block.count(b"</") + block.count(b"=")
                else:
                    open_record_bytes = open_record_node_count = 0
                open_record = self._open_record
                if open_record is not None:
                    validate_record_size(open_record_bytes, open_record_node_count, open_record.sourceline)
                elif root is None:
                    validate_record_size(open_record_bytes, 0, 1)
            root = parser.close()
        if steps:
            yield list(self._extract_records(root, steps, is_open=False))
        else:
            yield [(1, self._build_document_node(root))]

    def _build_document_node(self, root: Element) -> Node:
        return {self._get_name(root.tag): self._build_node(root)}

    def _extract_records(
        self, element: Element, steps: PathSteps | None, *, is_open: bool
    ) -> Iterator[tuple[int, Node]]:
        """Yield the complete records at or below `element`, and free all complete elements.

        `steps` starts at `element`, and is None outside the record path. If `is_open`, the parser may still
        be within the element's last child.
        """
        name = self._get_name(element.tag)
        if steps and not is_step_match(name, steps[0]):
            steps = None
        if steps is not None and len(steps) <= 1:
            if is_open:
                self._open_record = element
            else:
                yield element.sourceline, attach_node_name(self._build_node(element), name, steps[0])
            return
        complete_count = len(element) - 1 if is_open else len(element)
        for index, child in enumerate(element):
            is_child_open = index == complete_count
            if steps or is_child_open:
                yield from self._extract_records(child, steps and steps[1:], is_open=is_child_open)
        # lxml frees a deleted element only if no Python object refers to it.
        child = None
        del element[: max(complete_count, 0)]

    def _build_node(self, element: Element, markup_level: int = 0) -> Node:
        """Return the node of `element`, which has `markup_level` ancestors with mixed content."""
        node: dict[str, Node] = {}
        for key, attribute in element.items():
            node["@" + key.rpartition("}")[2]] = attribute
        get_name = self._get_name
        # In lxml, slicing the children is faster than iterating over them.
        children = element[:]
        text = element.text or ""
        is_mixed = bool(children and (text.strip() or _HTML_TAG_PATTERN.fullmatch(get_name(children[0].tag))))
        child_level = markup_level + 1 if is_mixed else markup_level
        for child in children:
            name = get_name(child.tag)
            # Most elements have only text, and a recursive call for each would take a third of the time.
            value = self._build_node(child, child_level) if len(child) or child.keys() else child.text or ""
            if name not in node:
                node[name] = value
            elif type(node[name]) is list:
                node[name].append(value)
            else:
                node[name] = [node[name], value]
        if not node:
            return text
        if is_mixed and markup_level < _MAX_MARKUP_LEVELS:
            # Mixed content is kept as markup.
            markup = "".join(etree.tostring(child, encoding="unicode") for child in children)
            node[TEXT_KEY] = escape(text, quote=False) + _NAMESPACE_DECLARATION_PATTERN.sub("", markup)
        elif text.strip():
            node[TEXT_KEY] = text
        return node

    def _create_parser(self, root_tag: str | None) -> Any:
        # libxml2 itself limits the nesting depth and the expansion of entities.
        options: dict[str, Any] = {
            "resolve_entities": "internal",
            "load_dtd": True,
            "no_network": True,
            "remove_comments": True,
            "remove_pis": True,
            "collect_ids": False,
        }
        parser = etree.XMLPullParser(("start",), tag=root_tag, encoding=self._parser_encoding, **options)
        parser.resolvers.add(_HtmlEntityResolver())
        return parser


@contextmanager
def _translate_syntax_errors(parser: Any) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        first_error = next(iter(parser.feed_error_log.filter_from_errors()), None)
        line_number = first_error.line if first_error else error.lineno
        cause = first_error.message if first_error else error.msg
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:  # type: ignore[attr-defined]
            raise MemoryError from None
        if error.code == etree.ErrorTypes.ERR_RESOURCE_LIMIT:  # type: ignore[attr-defined]
            raise InvalidFeedError(
                f"the XML on line {line_number} is over {MAX_NESTING_DEPTH} levels deep, "
                "or a text or an entity is far too long"
            ) from None
        hint = f": {SET_ENCODING_HINT}" if "encoding" in cause.lower() else ""
        raise InvalidFeedError(
            f"the XML is cut off or malformed on line {line_number} ({cause.strip()}){hint}"
        ) from None
