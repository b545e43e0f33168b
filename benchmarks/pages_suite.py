"""Fetches a paged JSON API at two sizes, and loads the joined file."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from measuring import Row, SuiteOptions, build_header, measure_commands, open_harness
from support.feed_harness import FeedHarness
from support.servers.file_servers import serve_http
from support.servers.paged_api import PagedApi

PAGE_COUNTS = (400, 4000)
PAGE_SIZE = 250


class _GeneratedRecords:
    """A list whose slices are built on demand."""

    def __init__(self, record_count: int) -> None:
        self._indexes = range(record_count)

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, indexes: slice) -> list[dict[str, object]]:
        return [
            {"sku": f"B-{index}", "qty": index % 3, "price": 9.99, "title": f"Gesammelte Werke, Band {index}"}
            for index in self._indexes[indexes]
        ]


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row for each size."""
    yield from build_header("Records", "Pages", "`fetch-feeds`", "`load-feeds`")
    for page_count in map(options.scale_size, PAGE_COUNTS):
        record_count = page_count * PAGE_SIZE
        api = PagedApi("next", _GeneratedRecords(record_count), PAGE_SIZE)
        with open_harness(directory / "home") as harness, serve_http(api) as server:
            FeedHarness(harness).write_config(settings='pagination.next_url = "next"', source=server.url)
            fetch, load = (measure_commands(harness, command) for command in ("fetch_feeds", "load_feeds"))
            assert harness.execute_sql("SELECT count(*) FROM feed_rows")[0][0] == record_count
        shutil.rmtree(harness.home)
        yield f"{record_count:,}", f"{page_count:,}", str(fetch), str(load)
