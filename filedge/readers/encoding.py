"""A text file's encoding: the declared or detected one, unless the bytes themselves say otherwise."""

from __future__ import annotations

import codecs
import json
import re
from itertools import islice

from msgspec import Struct

from filedge import libraries
from filedge.errors import DataError, quoted
from filedge.libraries import np

WESTERN = "cp1252"
ENOUGH_BYTES = 12  # outside ASCII. With fewer, chardetng is wrong about several files in a hundred
CERTAIN_BYTES = 20
LOOKED_AT = 100  # lines that are not ASCII
CHECKED = 20  # of those, against a declared encoding
# On the web, and so in chardetng, these names mean Microsoft's extensions of the encodings.
WIDER = {
    "ascii": WESTERN,
    "iso8859-1": WESTERN,
    "shift_jis": "cp932",
    "gb2312": "gbk",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_BEYOND_ASCII = libraries.pattern(rb"[\x80-\xff][^\r\n]*")
_UTF8_LETTER = libraries.pattern(rb"\xc3[\x84\x89\x96\x9c\x9f\xa1-\xba\xbc]")  # Western text has no "Ã©"
# chardetng takes a pound sign for the letter Ł.
_POUND = libraries.pattern(rb"(?<![A-Za-z\x80-\xff])\xa3(?![A-Za-z\x80-\xff])")
# What other alphabets look like in Windows-1252, which is also what chardetng says when it cannot tell.
_NOT_WESTERN = libraries.pattern(r"[À-ÿ]{3}|[^\W\d][¡¥³¹¿±¶“”‘†‡ˆ‰‹›ƒ•][^\W\d]")
# What chardetng has no eye for, however much there is: Hungarian ő, the code pages of DOS and Mac, and narrow kana.
_MISREAD = libraries.pattern(r"õ(?!e)|[^\W\d][¡¿]|€[^\W\dA-Za-z]")
_MISNAMED = "iso8859-5"
# Encodings that decode any bytes, and that chardetng knows. So it can say that a file is not in them.
_TOLD_APART = libraries.pattern(r"cp125[0-7]|cp866|koi8-[ru]")


class Detected(Struct, frozen=True):
    encoding: str
    example: str
    evidence: int  # bytes outside ASCII
    is_plausible: bool

    @property
    def is_sure(self) -> bool:
        return self.is_plausible and (self.encoding == WESTERN or self.evidence >= ENOUGH_BYTES)

    def contradicts(self, declared: str, text: bytes) -> bool:
        """Windows-1252 is also what chardetng says when it cannot tell."""
        is_certain = self.is_plausible and self.evidence >= CERTAIN_BYTES and self.encoding != WESTERN
        differs = text.decode(declared, "replace") != text.decode(self.encoding, "replace")
        return is_certain and differs and bool(_TOLD_APART.fullmatch(declared))


class UnsureEncoding(DataError):
    """The file has too little text to tell."""

    detected: Detected


class Decoder:
    """Turns a file's blocks into UTF-8. The first block that is not ASCII settles the encoding."""

    def __init__(self, declared: str | None, head: bytes) -> None:
        self.declared = declared and codecs.lookup(declared).name
        # UTF-16 and UTF-32 show in a BOM or in their zero bytes, and those count for more than what is declared.
        shown = json.detect_encoding(head)
        if shown != "utf-8":
            self.encoding: str | None = shown.removesuffix("-sig")
        elif self.declared and not _extends_ascii(self.declared) and not _lacks_zeros(self.declared, head):
            self.encoding = self.declared
        elif re.match(rb"[^\n]*(\0\n|\n\0)", head):
            raise DataError(
                "this looks like UTF-16 with no BOM", advice="Set source.encoding to utf-16-le or utf-16-be."
            )
        else:
            self.encoding = None
            self.declared = self.declared if self.declared and _extends_ascii(self.declared) else None
        self.decoder: codecs.IncrementalDecoder | None = None

    def as_utf8(self, block: bytes, last: bool) -> bytes:
        """The lines of its errors count from the start of the block."""
        if self.encoding is None and not block.isascii():
            self.encoding = self._settled(block, last)
        if self.encoding is None or self.encoding == "utf-8":
            return block
        if self.encoding == WESTERN and b"\xc3" in block and (found := _UTF8_LETTER.search(block)):
            raise _mixed(count_lines(block, found.start()) + 1, "this line is UTF-8, in a file that is not")
        self.decoder = self.decoder or codecs.getincrementaldecoder(self.encoding)()
        try:
            return self.decoder.decode(block, last).encode()
        except UnicodeError as error:
            raise not_encoded(self.encoding, block[: getattr(error, "start", 0)].count(b"\n") + 1) from error

    def _settled(self, block: bytes, last: bool) -> str:
        if (stray := _first_stray(block, last)) is None:
            return "utf-8"  # text in another encoding is hardly ever valid UTF-8
        line = count_lines(block, stray) + 1
        lines = _lines_beyond_ascii(block, last, CHECKED if self.declared else LOOKED_AT)
        found = _detected(text := b"\n".join(lines))
        if _is_partly_utf8(lines, encoding := self.declared or found.encoding):
            raise _mixed(line, "this line has a byte that is not UTF-8, in a file that is")
        if self.declared and found.contradicts(self.declared, text):
            cause = (
                f"it seems to be in {found.encoding}, as which it has {quoted(found.example)}, and not in {encoding}"
            )
            raise DataError(cause, line, advice="Correct source.encoding, or ask for the file as UTF-8.")
        if self.declared or found.is_sure:
            return encoding
        unsure = UnsureEncoding(
            f"it is not UTF-8, and does not show its encoding. As {found.encoding} it has {quoted(found.example)}",
            line,
            advice=f"Set source.encoding (--encoding) to {found.encoding} if that is right, and else to the file's.",
        )
        unsure.detected = found
        raise unsure


def _mixed(line: int, cause: str) -> DataError:
    return DataError(cause, line, advice="Correct it, or ask for the file again.")


def _extends_ascii(encoding: str) -> bool:
    return b"a\n\x1b$B+-~".decode(encoding, "replace") == "a\n\x1b$B+-~"


def _lacks_zeros(encoding: str, head: bytes) -> bool:
    """Whether a file is too plain for the UTF-16 or UTF-32 that is declared."""
    return encoding.startswith(("utf-16", "utf-32")) and b"\0" not in head


def _first_stray(block: bytes, last: bool) -> int | None:
    try:
        codecs.utf_8_decode(block, "strict", last)
    except UnicodeDecodeError as error:
        return error.start
    return None


def _lines_beyond_ascii(block: bytes, last: bool, most: int) -> list[bytes]:
    """From a little before their first such byte, so that its word is whole."""
    found = [each for each in islice(_BEYOND_ASCII.finditer(block), most) if last or each.end() < len(block)]
    lines = [block[max(0, each.start() - 30) : each.end()].splitlines()[-1] for each in found]
    return lines or [block]


def _is_partly_utf8(lines: list[bytes], encoding: str) -> bool:
    """Some bytes of Chinese or Russian are UTF-8 by chance, but no whole line of Western text is."""
    text = b"\n".join(lines).decode(errors="replace")
    if encoding == WESTERN and any("\ufffd" not in line for line in text.split("\n")):
        return True
    return text.count("\ufffd") * 2 <= len(text) - len(text.encode("ascii", "ignore"))


def _detected(text: bytes) -> Detected:
    import chardetng_py

    name = codecs.lookup(chardetng_py.detect(_POUND.sub(b"", text))).name
    name = WIDER.get(name, name)
    read = text.decode(name, "replace")
    if read == text.decode(WESTERN, "replace"):
        name = WESTERN
    evidence = len(text) - len(text.decode("ascii", "ignore"))
    is_odd = name == WESTERN and evidence < ENOUGH_BYTES and _NOT_WESTERN.search(read)
    return Detected(name, example_in(read), evidence, not (is_odd or _MISREAD.search(read) or name == _MISNAMED))


def example_in(text: str) -> str:
    """A few cells or words that are not ASCII."""
    words = re.finditer(r'[^,;|"\t\r\n]{0,20}[^\0-\x7f][^,;|"\t\r\n]{0,20}', text)
    return ", ".join(dict.fromkeys(word[0].strip() for word in islice(words, 4)))


def not_encoded(encoding: str, line: int) -> DataError:
    return DataError(f"this is not {encoding} text", line, advice="Set source.encoding to the file's encoding.")


def decoded(data: bytes, first_line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise not_encoded("utf-8", first_line + count_lines(data[: error.start])) from error


def count_lines(data: bytes, end: int | None = None) -> int:
    """The line ends in `data[:end]`: LF, CRLF, or a CR by itself."""
    view = np.frombuffer(data, np.uint8)[:end]
    feeds = view == 10
    if data.find(b"\r", 0, end) < 0:
        return int(np.count_nonzero(feeds))
    returns = view == 13
    return int(np.count_nonzero(feeds) + np.count_nonzero(returns) - np.count_nonzero(returns[:-1] & feeds[1:]))
