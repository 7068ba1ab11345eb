"""Users' text inside Markdown."""

from __future__ import annotations

import re


def code(value: object) -> str:
    """A user's text as a code span, which nothing in it can break out of."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value)).replace("-->", "--›")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"
