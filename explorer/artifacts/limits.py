"""How much is read, and a file's bytes as text."""

from __future__ import annotations

import gzip
import io
import zlib
from pathlib import Path

FILE_LIMIT = 1 << 30  # Bytes in one file, once it is unzipped.
KERNEL_LIMIT = 100_000
FOLDER_LIMIT = 2_000_000  # Files under one folder.
_GZIP = b"\x1f\x8b"


def read_text(path: Path) -> str:
    """Opens the file once, since it may be a pipe."""
    with open(path, "rb") as file:
        too_large = path.stat().st_size > FILE_LIMIT
        source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
        data = bytearray()
        try:
            while not too_large and (block := source.read1(1 << 22)):
                data += block
                too_large = len(data) > FILE_LIMIT
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"Its gzip data is cut short or damaged: {error}.") from None
    if too_large:
        raise ValueError(f"It holds more than {FILE_LIMIT >> 20} MiB, which is the limit for one file.")
    # A log holds whatever its program printed, so a stray byte must not lose the rest.
    return with_plain_newlines(data.decode("utf-8-sig", errors="replace"))


def with_plain_newlines(text: str) -> str:
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def check_count(count: int) -> None:
    if count > KERNEL_LIMIT:
        raise ValueError(f"It holds more than {KERNEL_LIMIT:,} kernels, which is the limit. Open a part.")
