"""A JetStream stream that takes each numbered message of a commit once, however often the commit is repeated.

The server's own deduplication forgets after two minutes. So progress is recorded in a key-value bucket, and a commit
that is repeated looks through the stream from there for what it had sent.
"""

from __future__ import annotations

import asyncio
import base64
import json
import logging
import re
import ssl
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filedge.errors import SurroundingsError, SystemFailure, UsageError, environment_errors, extra

T = TypeVar("T")
BUCKET = "filedge_markers"
WINDOW = 5_000  # messages that may await their acknowledgement
SECONDS = 10
ID = "Nats-Msg-Id"
_CREDS = re.compile(r"(?s)BEGIN NATS USER JWT-+\n\S+\n.*?BEGIN USER NKEY SEED-+\nSU[A-D][A-Z2-7]{55}\n")

# The way nats-py starts TLS makes asyncio warn of this whenever a connection ends.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received() has no effect" not in str(record.msg))


async def _quietly(error: Exception) -> None:
    """nats-py would log it, with a traceback. It is raised as well."""


def read_credentials(path: Path, where: str) -> str:
    """nats-py checks nothing, and needs Unix line ends. Messages leave out the path, which may be the secret."""
    with environment_errors(f"the .creds file whose path is in {where}"):
        found = _CREDS.search(path.read_text("latin-1"))
    if not found:
        raise UsageError(
            f"{where} names a file with no user's JWT and seed", advice="Give it the path of a whole .creds file."
        )
    return found[0]


class Stream:
    """The client runs on a thread of its own, so that it answers the server's pings during a long load."""

    def __init__(self, url: str, where: str, subjects: str, name: str | None, creds_text: str | None) -> None:
        """`subjects` may have wildcards. A stream that is named is created if it is not there."""
        self.nats, self.where, self.subjects = extra("nats", "nats", where), where, subjects
        self.client, self.loop = self.nats.NATS(), asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        try:
            self.wait(self._connect(url, creds_text))
            self.wait(self._find(name))
        except BaseException:
            self.close()
            raise

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        except (self.nats.errors.Error, OSError) as error:
            reason = getattr(error, "description", None) or str(error).removeprefix("nats: ") or "no answer came"
            if "permissions violation" in (denied := str(self.client.last_error)):  # which is otherwise a timeout
                reason = denied.removeprefix("nats: ")
            raise SystemFailure(reason, subject=self.where) from error
        finally:
            future.cancel()

    async def _connect(self, url: str, creds_text: str | None) -> None:
        options = {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0}
        raw = creds_text and self.nats.aio.client.RawCredentials(creds_text)
        try:
            await self.client.connect(url.split(","), error_cb=_quietly, user_credentials=raw, **options)
        except ssl.SSLCertVerificationError:
            raise SystemFailure(
                "NATS has a certificate that is not trusted",
                subject=self.where,
                advice="It must be in date and for that host, and a private CA must be in the PEM file that "
                "SSL_CERT_FILE names.",
            ) from None
        except self.nats.errors.SecureConnWantedError:
            raise SystemFailure("the URL is tls://, and NATS offers no TLS there", subject=self.where) from None
        except (self.nats.errors.Error, OSError, ValueError, ImportError) as error:
            cause = "refuses the credentials" if "auth" in str(error).lower() else "cannot be reached at that URL"
            raise SystemFailure(f"NATS {cause}", subject=self.where) from None
        self.js = self.client.jetstream(timeout=SECONDS)

    async def _find(self, name: str | None) -> None:
        errors = self.nats.js.errors
        try:
            info = await self.js.stream_info(name or await self.js.find_stream_name_by_subject(self.subjects))
        except errors.NotFoundError:
            if name is None:
                advice = "Create one, or name one for Filedge to create with the exporter's `stream`."
                raise SurroundingsError(
                    f"no JetStream stream takes {self.subjects}", subject=self.where, advice=advice
                ) from None
            info = await self.js.add_stream(name=name, subjects=[self.subjects])
        except errors.ServiceUnavailableError:
            raise SurroundingsError(
                "the server has no JetStream", subject=self.where, advice="Start it with -js."
            ) from None
        self.config = info.config
        self.largest = min(each for each in (self.client.max_payload, info.config.max_msg_size or -1) if each > 0)
        patterns = (re.escape(each).replace(r"\*", "[^.]+").replace(">", ".+") for each in info.config.subjects or ())
        self.taken = re.compile("|".join(patterns))
        try:
            self.bucket = await self.js.key_value(BUCKET)
        except errors.BucketNotFoundError:
            self.bucket = await self.js.create_key_value(bucket=BUCKET, replicas=info.config.num_replicas)

    def put(self, key: str, value: bytes) -> None:
        self.wait(self.bucket.put(key, value))

    def values(self, keys: str) -> dict[str, bytes]:
        # Not by a watcher, which can report the end of the values before they have all come.
        async def read() -> dict[str, bytes]:
            start = f"$KV.{BUCKET}."
            found = [each async for each in self._stored(f"KV_{BUCKET}", start + keys, 0) if each.get("data")]
            return {each["subject"].removeprefix(start): base64.b64decode(each["data"]) for each in found}

        return self.wait(read())

    async def _stored(self, stream: str, subjects: str, sequence: int) -> AsyncIterator[dict[str, Any]]:
        """The messages after that sequence number, as the server's API gives them."""
        while True:
            request = json.dumps({"seq": sequence + 1, "next_by_subj": subjects}).encode()
            reply = await self.client.request(f"$JS.API.STREAM.MSG.GET.{stream}", request, SECONDS)
            if error := (answer := json.loads(reply.data)).get("error"):
                if error["code"] == 404:
                    return
                raise OSError(error["description"])
            sequence = answer["message"]["seq"]
            yield answer["message"]

    def publish(self, key: str, prefix: str, windows: Iterable[tuple[Sequence[str], Sequence[bytes]]]) -> None:
        """Each window has subjects and bodies. Progress is kept under `key`; ids are `prefix` and a number."""
        done, sent = self.wait(self._progress(key, prefix))
        start = 0
        for subjects, bodies in windows:
            numbered = enumerate(zip(subjects, bodies, strict=True), start)
            start += len(bodies)
            if start > done:
                due = [(f"{prefix}{at}", *message) for at, message in numbered if at >= done and at not in sent]
                sequence = self.wait(self._send(due))
                if start > max(sent, default=-1):
                    self.put(key, json.dumps([start, sequence]).encode())

    async def _progress(self, key: str, prefix: str) -> tuple[int, set[int]]:
        """How many messages are known to be in the stream, and which later ones are there too."""
        try:
            done, sequence = json.loads((await self.bucket.get(key)).value)
        except self.nats.js.errors.KeyNotFoundError:
            await self.bucket.put(key, json.dumps([0, await self._last()]).encode())
            return 0, set()
        sent, own = set[int](), re.compile(f"{ID}: {re.escape(prefix)}([0-9]+)".encode())
        async for message in self._stored(self.config.name, self.subjects, sequence):
            sent |= {int(number) for number in own.findall(base64.b64decode(message.get("hdrs", "")))}
        return done, sent

    async def _last(self) -> int:
        return int((await self.js.stream_info(self.config.name)).state.last_seq)

    async def _send(self, messages: Sequence[tuple[str, str, bytes]]) -> int:
        """Returns the stream's last sequence number, once all are acknowledged."""
        inbox, answers, all_in = self.client.new_inbox(), list[bytes](), asyncio.Event()

        async def answered(message: Any) -> None:
            answers.append(message.data)
            if len(answers) == len(messages):
                all_in.set()

        subscription = await self.client.subscribe(inbox, cb=answered)
        for id, subject, body in messages:
            await self.client.publish(subject, body, inbox, {ID: id})
        while len(answers) < len(messages):
            before = len(answers)
            with suppress(TimeoutError):
                await asyncio.wait_for(all_in.wait(), SECONDS if self.client.is_connected else 0)
            if len(answers) == before:
                raise OSError("the stream has stopped acknowledging messages")
        await subscription.unsubscribe()
        for answer in answers:
            if b'"error"' in answer or not answer:
                raise OSError(json.loads(answer)["error"]["description"] if answer else "the stream has gone")
        return await self._last()

    def close(self) -> None:
        async def closed() -> None:
            with suppress(Exception):
                await asyncio.wait_for(self.client.close(), 2)
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self.wait(closed())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
