"""Placeholders: where a secret comes from, written in place of the secret."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from filedge.errors import UsageError
from filedge.workspace.files import resolve

SECRET = re.compile(
    r"://[^/\s:@]*:[^/\s]*@|(?:password|passwd|pwd|secret|token|api_?key|sig)=[A-Za-z0-9+/_%-]{6,}(?![\w.(\[])"
    r"|\bAKIA[0-9A-Z]{16}\b|PRIVATE KEY-",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """With each line that looks as if it holds one blanked, and all that follows the start of a private key."""
    if not SECRET.search(text):
        return text
    lines = re.sub(r"(?s)(?<=PRIVATE KEY-).*", "", text).split("\n")
    return "\n".join("(left out: it looks like a secret)" if SECRET.search(line) else line for line in lines)


def is_placeholder(text: str) -> bool:
    return bool(re.fullmatch(r"env:[A-Za-z_][A-Za-z0-9_]*|secrets:(?!//)\S.*", text)) and "://" not in text


def _placeholder(text: str) -> str:
    if not is_placeholder(text):
        raise ValueError("must be a placeholder, env:NAME or secrets:/path. A literal URL could put a password in git")
    return text


Placeholder = Annotated[str, AfterValidator(_placeholder)]


def reveal(placeholder: str, root: Path) -> str | None:
    """The value behind a placeholder, or None for a variable that is not set."""
    kind, _, name = placeholder.partition(":")
    if kind == "env":
        value = os.environ.get(name)
    else:
        try:
            value = resolve(root, name).read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            reason = getattr(error, "strerror", "this is not text")
            raise UsageError(
                reason, subject=placeholder, advice="Put the URL in that file, or change the placeholder."
            ) from None
    if value is not None and not value.strip():
        raise UsageError(
            f"{placeholder} is empty", advice=f"Give it a value{', or unset it' if kind == 'env' else ''}."
        )
    return value and value.strip()


def required(placeholder: str, root: Path) -> str:
    if (value := reveal(placeholder, root)) is None:
        raise UsageError(f"{placeholder} is not set", advice="Set that variable, then try again.")
    return value
