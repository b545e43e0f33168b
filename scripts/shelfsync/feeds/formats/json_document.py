"""Streams JSON and JSON Lines as nodes. An array adds no step to a path: its items share the array's key."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import chain

import ijson  # type: ignore[import-untyped]

from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.numbers import format_unambiguous_number
from shelfsync.feeds.formats.decoding import TextDecoder, strip_bom
from shelfsync.feeds.formats.paths import Node, attach_node_name, is_step_match
from shelfsync.feeds.formats.tree import (
    MAX_NESTING_DEPTH,
    NodeBatch,
    PathSteps,
    read_sample_blocks,
    validate_record_size,
)


class JsonDocument:
    """Implements `TreeDocument` for JSON."""

    def __init__(self, decoder: TextDecoder) -> None:
        self._decoder = decoder
        blocks = strip_bom(decoder.iter_valid_blocks())
        sample_blocks = read_sample_blocks(blocks)
        self._blocks = chain(sample_blocks, blocks)
        builder = _NodeBuilder(())
        self.sample = [node for block in sample_blocks for _, node in builder.parse_block(block)]
        # Include the top-level value in which the sample ends.
        self.sample += builder.open_containers[:1]

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return `text` as the other candidate code pages would have decoded it."""
        return self._decoder.list_alternative_decodings(text)

    def iter_node_batches(self, steps: PathSteps) -> Iterator[NodeBatch]:
        """Yield the nodes at `steps`, one batch for each block."""
        builder = _NodeBuilder(steps)
        yield from map(builder.parse_block, self._blocks)
        yield builder.parse_block(None)


class _NodeBuilder:
    """Builds the nodes at one path from ijson's events, and discards all other values."""

    def __init__(self, steps: PathSteps) -> None:
        self._steps = steps
        self._events = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._events, multiple_values=True)
        # The unfinished objects and arrays of the current node, outermost first.
        self.open_containers: list[Node] = []
        self._next_key = ""
        # The current key of each object that encloses the current node.
        self._path: list[str] = []
        self._block_line_number = 1
        self._node_line_number = 1
        self._depth = 0
        self._node_bytes = self._container_count = 0

    def parse_block(self, block: bytes | None) -> NodeBatch:
        """Return the nodes that end in `block`. None signals the end of the file."""
        content = block or b""
        # ijson reports no line numbers, so it gets one line at a time. This has the event count after each.
        event_counts: list[int] = []
        try:
            if block is None:
                self._parser.close()
            for _ in map(self._parser.send, io.BytesIO(content)):
                event_counts.append(len(self._events))
        # ijson raises SystemError for a number with thousands of digits.
        except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:
            raise _build_syntax_error(error, self._block_line_number + len(event_counts)) from None
        self._node_bytes += len(content)
        self._container_count += content.count(b"{") + content.count(b"[")
        nodes = self._process_events(event_counts)
        self._events.clear()
        self._block_line_number += content.count(b"\n")
        line_number = self._node_line_number if self.open_containers else self._block_line_number
        validate_record_size(self._node_bytes, self._container_count, line_number)
        return nodes

    def _process_events(self, event_counts: list[int]) -> NodeBatch:
        """Return the nodes that the buffered events complete. This hot loop is not split, to avoid calls."""

        def get_line_number(event_index: int) -> int:
            return self._block_line_number + bisect_right(event_counts, event_index)

        nodes: NodeBatch = []
        containers, key = self.open_containers, self._next_key
        # None while the parser is outside the nodes at `steps`.
        parent = containers[-1] if containers else None
        for event_index, (event, value) in enumerate(self._events):
            if event == "map_key":
                key = value
                if parent is None:
                    self._path[-1] = key
                continue

            # Convert the value to a string or an empty container.
            if event == "string":
                pass
            elif event in ("start_map", "start_array"):
                value = {} if event == "start_map" else []
                self._depth += 1
                if self._depth > MAX_NESTING_DEPTH:
                    line_number = get_line_number(event_index)
                    raise InvalidFeedError(
                        f"the JSON on line {line_number} is over {MAX_NESTING_DEPTH} levels deep"
                    )
            elif event in ("end_map", "end_array"):
                self._depth -= 1
                if parent is not None:
                    value = containers.pop()
                    parent = containers[-1] if containers else None
                    if parent is None:
                        self._emit_node(value, nodes)
                elif event == "end_map":
                    self._path.pop()
                continue
            elif type(value) is Decimal:
                try:
                    value = _format_decimal(str(value))
                except (ValueError, ArithmeticError) as error:
                    raise _build_syntax_error(error, get_line_number(event_index)) from None
            else:
                value = "" if value is None else str(value).lower()

            # Add it to the current node, skip it, or start a node with it.
            if type(parent) is dict:
                parent[key] = value
            elif parent is not None:
                parent.append(value)
            elif event == "start_array" or not self._is_at_target_path():
                if event == "start_map":
                    self._path.append("")
                self._node_bytes = self._container_count = 0
                continue
            else:
                self._node_line_number = get_line_number(event_index)
                if type(value) is str:
                    self._emit_node(value, nodes)
            if type(value) is not str:
                containers.append(value)
                parent = value
        self._next_key = key
        return nodes

    def _is_at_target_path(self) -> bool:
        return len(self._path) == len(self._steps) and all(map(is_step_match, self._path, self._steps))

    def _emit_node(self, node: Node, nodes: NodeBatch) -> None:
        if self._steps:
            node = attach_node_name(node, self._path[-1], self._steps[-1])
        nodes.append((self._node_line_number, node))
        self._node_bytes = self._container_count = 0


@lru_cache(maxsize=20_000)
def _format_decimal(number: str) -> str:
    """Round `number` to 15 digits. Exporters write 17 as 17.0, and 19.99 as 19.989999999999998."""
    return format_unambiguous_number(Decimal(f"{Decimal(number):.15g}").normalize())


def _build_syntax_error(error: Exception, line_number: int) -> InvalidFeedError:
    cause = str(error.__cause__ or error).partition("\n")[0].partition("\\n")[0].removeprefix("b'")[:80]
    return InvalidFeedError(f"the JSON is cut off or malformed on line {line_number} ({cause})")
