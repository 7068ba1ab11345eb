"""Formats that no reader takes, and that would otherwise pass for a table of one column."""

import re

_SIGNATURES = {
    "a PGP message": rb"\s*-----BEGIN PGP",
    "XML or HTML": rb"(?i)\s*(?:<\?xml|<!doctype|<!--|<[a-z][\w:.-]*(?:\s[^<>]*)?>(?:\s*<|[^<>,;\t]*</))",
    "a SWIFT statement, such as MT940": rb"(?s).{0,200}?(?:\{1:F|(?:^|[\r\n]):20:.{0,200}?[\r\n]:25:)",
    "OFX": rb"\s*OFXHEADER",
    "QIF": rb"\s*!(?:Type:|Account|Option:)",
    "EDI": rb"\s*(?:UNA:\+|UNB\+|ISA\W00\W)",
    "a BAI2 statement": rb"01,[^\r\n]*/\s*02,",
    "JSON": rb'\s*\[?\s*\{\s*"',
    "a 1C exchange file": rb"1CClientBankExchange",
    "a PDF": rb"%PDF-",
}
_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x19]")


def not_a_table(head: bytes) -> str | None:
    """What a sample that starts like this is instead."""
    named = next((what for what, signature in _SIGNATURES.items() if re.match(signature, head)), None)
    # Separators are control characters at times, but there is only one.
    is_binary = len(set(_CONTROLS.findall(head[:1024]))) > 3
    return named or ("binary, as an encrypted file is" if is_binary else None)
