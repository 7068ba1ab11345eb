"""A text file, unpacked and decoded, as blocks of UTF-8."""

from __future__ import annotations

import codecs
import io
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import IO, Annotated

from msgspec.structs import replace
from pydantic import AfterValidator

from filedge.errors import DataError, quoted
from filedge.libraries import pa
from filedge.readers import limits
from filedge.readers.encoding import Decoder
from filedge.readers.protocol import Excerpt, Format, SourceFile

PACKED = (".gz", ".zst", ".zip")
_PACKINGS = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"PK\x05\x06"
_OTHER_FORMATS = {b"PAR1\x15": "a Parquet file", b"\xd0\xcf\x11\xe0": "an Excel workbook", b"%PDF-": "a PDF"}


def _codec(name: str) -> str:
    try:
        "".encode(name), "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"cannot be {quoted(name)}. Use a name such as utf-8, cp1252 or shift_jis") from None
    return name


Encoding = Annotated[str, AfterValidator(_codec)] | None


class TextFormat(Format):
    encoding: Encoding = None
    """The encoding of files that are not Unicode, such as `cp1251`. Default: detected for each file."""

    def names_of(self, name: str) -> Sequence[str]:
        stem, suffix = os.path.splitext(name)
        if suffix.lower() not in PACKED:
            return [name]
        return [name, stem, *([] if os.path.splitext(stem)[1][1:].isalpha() else [stem + e for e in self.extensions])]

    def is_in_lines(self, head: bytes) -> bool:
        return not head.startswith(_PACKINGS)

    def excerpt(self, file: SourceFile, sheet: str | None) -> Excerpt:
        data, whole = next(self.blocks(file))
        lines = list(enumerate(data.splitlines(), 1))
        kept = lines[: limits.EXCERPT_LINES] + (lines[limits.EXCERPT_LINES :][-20:] if whole else [])
        return Excerpt([(number, line[:4000].decode(errors="replace")) for number, line in kept])

    def blocks(self, file: SourceFile) -> Iterator[tuple[bytes, bool]]:
        """The file's text as UTF-8 with no BOM, and whether each block is the last."""
        for at, (block, last) in enumerate(_unpacked(file)):
            if at == 0:
                decoder = Decoder(self.encoding, block)
            try:
                block = decoder.as_utf8(block, last)
            except DataError as error:
                # Lines are counted only now, so that no other file pays for it.
                file.stream.seek(0)
                above = sum(each.count(b"\n") for each, _ in islice(_unpacked(file), at))
                error.place = replace(error.place, line=(error.place.line or 1) + above)
                raise
            file.metadata.dialect["encoding"] = decoder.encoding or "utf-8"
            if at == 0:
                block = block.removeprefix(codecs.BOM_UTF8)
            if b"\xef" in block:  # files that were joined each bring their BOM
                block = block.replace(b"\n" + codecs.BOM_UTF8, b"\n")
            file.metadata.lacks_line_end = last and not block.endswith((b"\n", b"\r"))
            yield block, last


def peek(file: SourceFile) -> bytes:
    """How a file starts: as text if it is text, else as it is."""
    try:
        return next(TextFormat(format="text").blocks(file))[0][: 1 << 16]
    except DataError:
        file.stream.seek(0)
        return file.stream.read(1 << 16)


def without_gzip(file: SourceFile) -> SourceFile:
    """For a format that is not text: a bucket may keep any object gzipped, as its Content-Encoding."""
    magic = file.stream.read(5)
    file.stream.seek(0)
    if not magic.startswith(_PACKINGS[0]):
        return file
    content = b"".join(_unpacking(file, magic))
    return replace(file, size=len(content), stream=io.BytesIO(content))


def _unpacked(file: SourceFile) -> Iterator[tuple[bytes, bool]]:
    """Blocks of the content. A short last one is joined to the one before, so that a footer is never cut in two."""
    magic = file.stream.read(5)
    file.stream.seek(0)
    for start, what in _OTHER_FORMATS.items():
        if magic.startswith(start):
            raise DataError(f"this is {what}, not text", advice="Check source.format and source.pattern.")
    packed = magic.startswith(_PACKINGS)
    blocks = _unpacking(file, magic) if packed else iter(lambda: file.stream.read(limits.CHUNK_BYTES), b"")
    held = next(blocks, b"")
    for block in blocks:
        if len(block) < limits.CHUNK_BYTES:
            held += block
        else:
            yield held, False
            held = block
    yield held, True


def _unpacking(file: SourceFile, magic: bytes) -> Iterator[bytes]:
    import gzip
    import lzma
    import zipfile

    stream: IO[bytes] | gzip.GzipFile
    try:
        if magic.startswith(b"PK"):
            archive = zipfile.ZipFile(file.stream)
            members = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX/)", name)]
            if "[Content_Types].xml" in members:
                raise DataError("this is an Excel workbook, not text", advice="Check source.format and source.pattern.")
            if len(members) != 1:
                raise DataError(
                    f"this zip holds {len(members)} files, not one", advice="Unpack it, and load each by itself."
                )
            stream = archive.open(members[0])
            file.metadata.context.append(members[0])
        elif magic.startswith(b"\x1f"):
            if magic[3:4] and magic[3] & 8:  # it has the name of what was packed
                file.metadata.context.append(file.stream.read(300)[10:].partition(b"\0")[0].hex())
                file.stream.seek(0)
            stream = gzip.GzipFile(fileobj=file.stream, mode="rb")
        else:
            # pyarrow closes what it is given, and the file is still needed.
            lent = SimpleNamespace(read=file.stream.read, close=lambda: None, closed=False)
            stream = pa.CompressedInputStream(pa.PythonFile(lent, "r"), "zstd")
        total = 0
        while block := stream.read(limits.CHUNK_BYTES):
            total += len(block)
            limits.check_ratio(total, file.stream.tell())
            yield block
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"it cannot be unpacked ({error})", advice="Ask for it to be sent again.") from error
