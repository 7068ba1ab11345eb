"""`nats` with TLS and a `.creds` file, against a server that asks for both."""

import asyncio
import base64
import binascii
import json
import os

import nats
import nkeys
import pytest

from tests import certificates
from tests.programs import PASSWORD, Nats, Server, shared


def key_pair(kind):
    raw = bytes([nkeys.PREFIX_BYTE_SEED | kind >> 5, (kind & 31) << 3]) + os.urandom(32)
    return nkeys.from_seed(base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"="))


def token(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "nats": {"version": 2, **claims}}
    signed = b".".join(encoded(json.dumps(each).encode()) for each in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


def creds(account, **permissions):
    user = key_pair(nkeys.PREFIX_BYTE_USER)
    parts = {"NATS USER JWT": token(account, user, type="user", subs=-1, data=-1, payload=-1, **permissions)}
    parts["USER NKEY SEED"] = user.seed.decode()
    return "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in parts.items())


class Secured(Nats):
    def __init__(self):
        super().__init__()
        self.url = f"tls://127.0.0.1:{self.port}"
        certificates.issue(self.folder)
        operator = key_pair(nkeys.PREFIX_BYTE_OPERATOR)
        self.account, system = key_pair(nkeys.PREFIX_BYTE_ACCOUNT), key_pair(nkeys.PREFIX_BYTE_ACCOUNT)
        limits = dict.fromkeys(("subs", "data", "payload", "conn", "disk_storage", "streams", "consumer"), -1)
        settings = {
            "tls": {"cert_file": "server.pem", "key_file": "server.key"},
            "operator": token(operator, operator, type="operator"),
            "system_account": system.public_key.decode(),
            "resolver": "MEMORY",
            "resolver_preload": {
                self.account.public_key.decode(): token(operator, self.account, type="account", limits=limits),
                system.public_key.decode(): token(operator, system, type="account"),
            },
        }
        (self.folder / "server.conf").write_text(json.dumps(settings, indent=1))

    def command(self):
        return [self.program, "-c", "server.conf", "-js", "-sd", ".", "-a", "127.0.0.1", "-p", self.port]

    greet = Server.greet


@pytest.fixture
def server(space):
    server = shared(Secured)
    os.environ.update(URL=server.url, CREDS="user.creds", SSL_CERT_FILE=str(server.folder / "ca.pem"))
    (space.root / "user.creds").write_text(creds(server.account))
    options = {"url": "env:URL", "credentials": "env:CREDS", "subject": space.stream, "stream": space.stream}
    space.define({"k": "integer"}, exporters={"nats.t": options}).land("a.csv", "k\n1\n2\n")
    return server


def test_rows_arrive_with_a_private_ca_and_credentials_saved_on_windows(space, server, caplog):
    (space.root / "user.creds").write_text(creds(server.account), newline="\r\n")
    space.run()
    assert not caplog.text

    async def stored():
        (space.root / "reader.creds").write_text(creds(server.account))
        async with await nats.connect(server.url, user_credentials="reader.creds") as client:
            return (await client.jetstream().stream_info(space.stream)).state.messages

    assert asyncio.run(stored()) == 2


def test_a_certificate_that_is_not_trusted_says_what_to_set(space, server):
    del os.environ["SSL_CERT_FILE"]
    said = space.filedge("run", expect=3).output
    assert "certificate that is not trusted" in said and "SSL_CERT_FILE" in said


def test_tls_does_not_fall_back_to_plain_text(space, server):
    os.environ["URL"] = shared(Nats).url.replace("nats:", "tls:")
    said = space.filedge("run", expect=3).output
    assert "offers no TLS" in said and PASSWORD not in said


def test_credentials_that_will_not_do_are_explained_and_not_shown(space, server):
    file, stranger = space.root / "user.creds", creds(key_pair(nkeys.PREFIX_BYTE_ACCOUNT))
    file.write_text(stranger)
    assert "refuses the credentials" in space.filedge("run", expect=3).output
    for part in (stranger.split("\n\n")[0], stranger[:-50]):
        file.write_text(part)
        assert "a whole .creds file" in space.filedge("run", expect=2).output
    os.environ["CREDS"] = stranger
    said = space.filedge("run", expect=3).output
    assert "whose path is in env:CREDS" in said and stranger.split()[-5] not in said


def test_a_subject_that_the_user_may_not_publish_to_is_named(space, server, monkeypatch):
    monkeypatch.setattr("filedge.exporters.nats.jetstream.SECONDS", 1)
    (space.root / "user.creds").write_text(creds(server.account, pub={"deny": [space.stream]}))
    assert f'permissions violation for publish to "{space.stream}"' in space.filedge("run", expect=3).output
