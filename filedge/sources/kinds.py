"""Which kind of source a path or URI belongs to."""

from filedge.definition.model import is_uri
from filedge.sources.bucket import Bucket
from filedge.sources.folder import Folder
from filedge.sources.protocol import Source

_FOLDER, _BUCKET = Folder(), Bucket()


def source_of(path: str) -> Source:
    return _BUCKET if is_uri(path) else _FOLDER
