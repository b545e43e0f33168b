"""Reads a file in blocks and transcodes them to UTF-8.

Nothing here repairs mojibake. `core.parsing.text.repair_text` does that when a field is read.
"""

import codecs
import re
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import IO

from xxhash import xxh3_64_hexdigest

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError
from shelfsync.feeds.archive import BYTES_PER_MEGABYTE

# With larger blocks, the arrays of cell offsets cost more in page faults than the fewer calls save.
BLOCK_BYTES = 1 << 19
READ_AHEAD_BLOCKS = 4
# Given all encodings to choose from, chardet detects a short German file as Icelandic or Hebrew.
CODE_PAGES = ("cp1252", "cp850", "mac-roman", "cp1250")
ENCODING_SAMPLE_BLOCKS = 8
ENCODING_SAMPLE_WORDS = 2000
SET_ENCODING_HINT = 'set the feed\'s encoding, as in encoding = "cp850"'
# An `errors` value for decoding UTF-8, so that one value pasted from a legacy program fails no load.
CP1252_FALLBACK_HANDLER = "shelfsync.cp1252-fallback"

# The encoding that chardet detected, by the digest of the sample.
EncodingCache = dict[str, str]

_WORD_PATTERN = re.compile(rb"[^\0- ]+")
_UTF8_NAMES = (None, "utf-8", "utf-8-sig")


def _decode_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(CP1252_FALLBACK_HANDLER, _decode_as_cp1252)


class TextDecoder:
    """Transcodes `blocks` to UTF-8. If `encoding` is None, it is detected at the first non-ASCII block.

    `encoding_cache` holds the last detection, because chardet takes 0.1 seconds to start.
    `declared_encoding` is what the file claims to be, and applies unless its content is UTF-8.
    """

    def __init__(
        self,
        blocks: Iterator[bytes],
        encoding: str | None,
        encoding_cache: EncodingCache | None = None,
        declared_encoding: str | None = None,
    ) -> None:
        self._blocks = blocks
        self._is_detected = encoding is None
        self._encoding_cache = {} if encoding_cache is None else encoding_cache
        self._declared_encoding = declared_encoding
        self.encoding = encoding and codecs.lookup(encoding).name

    def iter_blocks(self) -> Iterator[bytes]:
        """Yield the blocks as UTF-8. For speed, UTF-8 input passes through and may contain invalid bytes."""
        blocks = self._blocks
        if self.encoding is None:
            for block in self._blocks:
                if not block.isascii():
                    sample_blocks = [block, *islice(blocks, ENCODING_SAMPLE_BLOCKS - 1)]
                    self.encoding = self._detect_encoding(sample_blocks)
                    blocks = chain(sample_blocks, blocks)
                    del sample_blocks
                    break
                yield block
        if self.encoding in _UTF8_NAMES:
            yield from blocks
            return
        try:
            yield from map(str.encode, codecs.iterdecode(blocks, str(self.encoding)))
        except UnicodeError:
            raise InvalidFeedError(
                f"the file is cut off, or not {self.encoding} throughout: {SET_ENCODING_HINT}"
            ) from None

    def iter_valid_blocks(self) -> Iterator[bytes]:
        """Yield the blocks as valid UTF-8, for a parser that rejects any invalid byte."""
        return map(str.encode, codecs.iterdecode(self.iter_blocks(), "utf-8", CP1252_FALLBACK_HANDLER))

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return `text` as each of `CODE_PAGES` would have decoded it, if a code page was detected."""
        if not self._is_detected or self.encoding not in CODE_PAGES:
            return []
        original_bytes = text.encode(str(self.encoding), "replace")
        return [original_bytes.decode(encoding, "replace") for encoding in CODE_PAGES]

    def _detect_encoding(self, blocks: list[bytes]) -> str:
        # Only words with a non-ASCII byte distinguish encodings.
        words = (
            match[0] for block in blocks for match in _WORD_PATTERN.finditer(block) if not match[0].isascii()
        )
        sample = b" ".join(islice(words, ENCODING_SAMPLE_WORDS))
        if _is_mostly_utf8(sample):
            return "utf-8"
        if self._declared_encoding:
            return self._declared_encoding
        # The digest excludes digits, so that a changed quantity does not invalidate the cache.
        digest = xxh3_64_hexdigest(sample.translate(None, b"0123456789"))
        if digest not in self._encoding_cache:
            self._encoding_cache.clear()
            self._encoding_cache[digest] = _run_chardet(sample)
        return self._encoding_cache[digest]


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether `sample` has more valid UTF-8 sequences than invalid ones.

    chardet rules out UTF-8 at the first invalid byte, which would garble every other row of the file.
    """
    text = sample.decode(errors="replace")
    invalid_count = text.count("\N{REPLACEMENT CHARACTER}")
    valid_count = len(text) - len(text.encode("ascii", "ignore")) - invalid_count
    if valid_count == invalid_count:
        # The end of „Spaß“ in Windows-1252 is valid UTF-8 by chance, but not a Western letter.
        return re.search("[À-ÿ]", text) is not None
    return valid_count > invalid_count


def _run_chardet(sample: bytes) -> str:
    import chardet

    result = chardet.detect(sample, include_encodings=("utf-8", "utf-16", *CODE_PAGES), compat_names=False)
    if result["encoding"] is None:
        raise InvalidFeedError(f"the file is not text in a known encoding: {SET_ENCODING_HINT}")
    return codecs.lookup(result["encoding"]).name


def read_blocks(file: IO[bytes], feed: Feed) -> Generator[bytes, None, None]:
    """Yield `file` in blocks, within `feed.max_unpacked_mb`. A thread decompresses the next blocks."""
    size_bytes = 0
    with ThreadPoolExecutor(1) as pool:
        futures = deque(pool.submit(_read_block, file) for _ in range(READ_AHEAD_BLOCKS))
        while block := futures.popleft().result():
            size_bytes += len(block)
            validate_unpacked_size(size_bytes, feed)
            futures.append(pool.submit(_read_block, file))
            yield block


def _read_block(file: IO[bytes]) -> bytes:
    """Read `BLOCK_BYTES`, then up to the next ASCII byte, so that no UTF-8 sequence is split."""
    block = file.read(BLOCK_BYTES)
    extension = b""
    last_byte = block[-1:]
    while not last_byte.isascii() and len(extension) < 4096:
        last_byte = file.read(1)
        extension += last_byte
    return block + extension


def strip_bom(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Return `blocks` without a leading UTF-8 byte order mark."""
    return chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks)


def validate_unpacked_size(size_bytes: int, feed: Feed) -> None:
    """Raise `InvalidFeedError` if `size_bytes` exceeds `feed.max_unpacked_mb`."""
    if size_bytes > feed.max_unpacked_mb * BYTES_PER_MEGABYTE:
        raise InvalidFeedError(
            f"the file unpacks to over {feed.max_unpacked_mb} MB: if that is right, raise max_unpacked_mb"
        )
