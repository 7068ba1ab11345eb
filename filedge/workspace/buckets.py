"""Object storage as paths, through fsspec. Credentials are found by each provider's own client."""

from pathlib import Path
from typing import Any, cast

from filedge.definition.model import uri_fault
from filedge.errors import UsageError, environment_errors, extra

# By scheme: the extra, its module, and its options. All three retry a call that is throttled.
_STORES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "s3": ("s3", "s3fs", {"config_kwargs": {"retries": {"mode": "standard", "max_attempts": 4}}}),
    "gs": ("gcs", "gcsfs", {}),
    "az": ("azure", "adlfs", {}),
}


def is_remote(path: object) -> bool:
    return not isinstance(path, Path)


def bucket_path(uri: str) -> Path:
    """It has pathlib's methods, and fsspec's file system as `fs`."""
    scheme, _, rest = uri.partition("://")
    if uri_fault(uri):
        raise UsageError(f"that URI {uri_fault('')}")
    name, module, options = _STORES[scheme.lower()]
    extra(name, module, uri)
    # A listing that is kept would hide what another process has written since.
    path = extra(name, "upath", uri).UPath(rest, protocol=scheme.lower(), use_listings_cache=False, **options)
    with environment_errors(uri, ValueError):
        _ = path.fs  # which is where missing credentials first show
    return cast(Path, path)


def located(uri: str) -> tuple[Any, str]:
    """The file system, and the object's name in it. The name is taken as it is: it may hold a `?` or a `#`."""
    scheme, _, rest = uri.partition("://")
    return store_of(bucket_path(f"{scheme}://{rest.partition('/')[0]}/")), rest


def stored_bytes(uri: str, start: int, end: int) -> bytes:
    """A range of an object as it is stored and listed. Two clients would unpack one that has a Content-Encoding."""
    store, key = located(uri)
    scheme = uri.partition(":")[0].lower()
    if scheme == "az":
        return cast(bytes, extra("azure", "fsspec.asyn", uri).sync(store.loop, _stored_blob, store, key, start, end))
    if scheme == "gs":
        # Only for downloads, since a listing may come packed too. fsspec keeps the instance.
        session = {**store.session_kwargs, "auto_decompress": False}
        store = type(store)(**{**store.storage_options, "session_kwargs": session})
    return cast(bytes, store.cat_file(key, start=start, end=end))


async def _stored_blob(store: Any, key: str, start: int, end: int) -> Any:
    # adlfs has no way to pass `decompress` on.
    limits = {name: value for name, value in store.storage_options.items() if name.endswith("timeout") and value}
    limits["max_concurrency"] = store.max_concurrency
    async with store.service_client.get_blob_client(*key.split("/", 1)) as blob:
        download = await blob.download_blob(start, end - start, decompress=False, **limits)
        return await download.readall()


def store_of(path: Any) -> Any:
    return path.fs


def key_of(path: Any) -> str:
    return str(path.path).rstrip("/")


def copy(source: Path, target: Path) -> None:
    """`target` is whole as it appears, and by the time that this returns."""
    store = store_of(source)
    if not str(source).startswith("az:"):
        store.cp_file(key_of(source), key_of(target))
        return
    import tempfile

    # Azure copies in the background, behind an empty blob, and adlfs does not wait for it. An upload is atomic.
    with tempfile.TemporaryDirectory() as folder:
        store.get_file(key_of(source), f"{folder}/copy")
        store.put_file(f"{folder}/copy", key_of(target), overwrite=True)
