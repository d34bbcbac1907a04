"""Signs sessionpipe commands as a person's device would."""

import base64
import hashlib
import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

MACHINE = "m_" + "a" * 20
RP_ID = "board.test"
NOW = 1_800_000_000_000
SESSION = "claude-code:11111111-2222-4333-8444-555555555555"

Json = dict[str, Any]


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def command(**fields: Any) -> str:
    return json.dumps({"v": 1, "t": "sessionpipe.control", "machine": MACHINE, "kind": "prompt",
                       "session": SESSION, "nonce": secrets.token_urlsafe(16), "iat": NOW,
                       **({} if "kind" in fields else {"text": "go on"}), **fields},
                      ensure_ascii=False)


class Signer:
    def __init__(self,
                 private: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey | None = None) -> None:
        self.private = private or ec.generate_private_key(ec.SECP256R1())
        self.spki = self.private.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        self.id = encoded(sha256(self.spki))
        self.is_rsa = isinstance(self.private, rsa.RSAPrivateKey)

    def sign(self, message: bytes) -> bytes:
        if isinstance(self.private, rsa.RSAPrivateKey):
            return self.private.sign(message, padding.PKCS1v15(), hashes.SHA256())
        return self.private.sign(message, ec.ECDSA(hashes.SHA256()))

    def sign_raw(self, message: bytes) -> str:
        halves = utils.decode_dss_signature(self.sign(message))
        return encoded(b"".join(half.to_bytes(32, "big") for half in halves))


class Key(Signer, ABC):
    """A key that a machine can enrol."""

    rp_id = RP_ID
    origin = f"https://{RP_ID}"

    @property
    @abstractmethod
    def record(self) -> Json:
        ...

    @abstractmethod
    def answer(self, purpose: str, text: str, /) -> Json:
        ...

    def confirm(self, text: str, **options: Any) -> Json:
        return {"cmd": text, "confirm": self.answer("confirm", text, **options)}

    def grant(self, text: str, since: int = NOW, until: int = NOW + 3_600_000) -> Json:
        day_key = Signer()
        terms = json.dumps({"v": 1, "t": "sessionpipe.grant", "pub": encoded(day_key.spki),
                            "iat": since, "exp": until, "rp": self.rp_id})
        return {"cmd": text, "csig": day_key.sign_raw(text.encode()),
                "grant": {**self.answer("grant", terms), "str": terms}}


class Passkey(Key):
    @property
    def record(self) -> Json:
        return {"id": self.id, "alg": -257 if self.is_rsa else -7, "spki": encoded(self.spki)}

    def answer(self, _: str, text: str, origin: str | None = None, flags: int = 5,
               reshape: Callable[[bytes], bytes] = bytes) -> Json:
        client = json.dumps({"type": "webauthn.get",
                             "origin": self.origin if origin is None else origin,
                             "challenge": encoded(sha256(text.encode()))}).encode()
        authenticator = sha256(self.rp_id.encode()) + bytes([flags, 0, 0, 0, 1])
        return {"cred": self.id, "ad": encoded(authenticator), "cd": encoded(client),
                "sig": encoded(reshape(self.sign(authenticator + sha256(client))))}


class DeviceKey(Key):
    @property
    def record(self) -> Json:
        return {"id": self.id, "alg": -7, "spki": encoded(self.spki), "type": "device",
                "store": "hardware", "uv": "each-use"}

    def answer(self, purpose: str, text: str, rp_id: str | None = None) -> Json:
        lines = ["sessionpipe.device.v1", purpose, rp_id or self.rp_id,
                 encoded(sha256(text.encode()))]
        return {"cred": self.id, "sig": self.sign_raw("\n".join(lines).encode())}
