"""The zip that an .xlsx or .xlsb workbook is."""

from __future__ import annotations

import posixpath
from xml.etree import ElementTree
from zipfile import ZipFile


def linked_parts(archive: ZipFile, workbook: str) -> dict[str, str]:
    """The members that the workbook refers to, by the id of each link."""
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook}.rels"))
    return {link.attrib["Id"]: posixpath.join("xl", link.get("Target", "")).lstrip("/") for link in links}


def optional_part(archive: ZipFile, name: str) -> bytes:
    # Some programs write xl/Styles.xml, which Excel and calamine accept.
    return next((archive.read(each) for each in archive.namelist() if each.lower() == name), b"")
