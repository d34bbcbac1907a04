"""Web Push and webhooks, against scripted services."""

import base64
import json
import os
import re
import time
from urllib.parse import unquote

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
import pytest

from boarding import metrics
from harness.board import Person, event
from harness.origin import Response
from harness.receiver import PATIENCE, new_session
from harness.signing import encoded
from harness.waiting import wait_until


@pytest.fixture
def board(start_board, database, authority):
    return start_board(database=database, env={"SSL_CERT_FILE": str(authority.certificate)})


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


def key_at(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


class Subscription:
    def __init__(self, url):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.point = self.private.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
        self.secret = os.urandom(16)
        self.target = {"kind": "push", "url": url, "p256dh": encoded(self.point),
                       "auth": encoded(self.secret)}

    def decrypt(self, request):
        """By RFC 8291, section 3.4, and RFC 8188, section 2."""
        def derive(salt, secret, purpose, size):
            return HKDF(hashes.SHA256(), size, salt, purpose).derive(secret)
        body = request.body
        salt, sender, record = body[:16], body[21:21 + body[20]], body[21 + body[20]:]
        assert request.headers["Content-Encoding"] == "aes128gcm" and int(request.headers["TTL"])
        assert len(body) <= 4096 and len(record) < int.from_bytes(body[16:20], "big")
        secret = derive(self.secret, self.private.exchange(ec.ECDH(), key_at(sender)),
                        b"WebPush: info\0" + self.point + sender, 32)
        plain = AESGCM(derive(salt, secret, b"Content-Encoding: aes128gcm\0", 16)).decrypt(
            derive(salt, secret, b"Content-Encoding: nonce\0", 12), record, None).rstrip(b"\0")
        assert plain[-1] == 2
        return json.loads(plain[:-1])


def vouched_claims(request, public_key):
    """By RFC 8292, sections 2 and 3."""
    head, claims, signature, key = re.fullmatch(
        r"vapid t=([\w-]+)\.([\w-]+)\.([\w-]{86}), ?k=([\w-]+)",
        request.headers["Authorization"]).groups()
    assert key == public_key and json.loads(decoded(head)) == {"typ": "JWT", "alg": "ES256"}
    halves = (int.from_bytes(decoded(signature)[at:at + 32], "big") for at in (0, 32))
    key_at(decoded(key)).verify(utils.encode_dss_signature(*halves), f"{head}.{claims}".encode(),
                                ec.ECDSA(hashes.SHA256()))
    return json.loads(decoded(claims))


def need(machine, session, seq=0, title="Fix the build"):
    machine.send(event("attention.needed", session, seq, attention_id=f"call-{seq}",
                       kind="permission", about={"title": title, "machine": "laptop"}))


def arrived(service, count):
    wait_until(lambda: len(service.requests) >= count, f"{count} notifications", PATIENCE)
    return service.requests


def targets(person):
    return person.get("/notifications")["targets"]


def test_a_push_is_encrypted_for_the_browser_and_signed_by_the_board(board, serve):
    service = serve("push.test", lambda _: Response(status=201))
    owner = board.enrol()
    machine, key = owner.pair(), owner.get("/me")["push_key"]
    phone = Subscription("https://push.test/send/abc?v=1")
    for change in ({"p256dh": encoded(b"\4" + bytes(64))}, {"auth": "AAAA"}, {"kind": "mail"},
                   {"url": "http://push.test/"}, {"url": "https://me:word@push.test/"}):
        owner.request("POST", "/notifications", {**phone.target, **change}).expect(400)
    for _ in range(2):
        owner.post("/notifications", phone.target)
    assert [(each["kind"], each["host"]) for each in targets(owner)] == [("push", "push.test")]
    board.kill()
    board.start()

    need(machine, session := new_session())
    need(machine, new_session(), title="\U0001f600" * 2000)
    requests = arrived(service, 2)
    first, long = sorted(map(phone.decrypt, requests), key=lambda message: message["title"])
    assert {**first, "url": unquote(first["url"])} == {
        "title": "Fix the build", "body": "Asks for your approval, on laptop", "tag": session,
        "url": f"{board.url}/#/session/{session}"}
    assert long["title"].startswith("\U0001f600")
    assert requests[0].body[:16] != requests[1].body[:16]
    assert requests[0].target == "/send/abc?v=1"
    claims = vouched_claims(requests[0], key)
    assert (claims["aud"], claims["sub"]) == ("https://push.test", board.url)
    assert time.time() < claims["exp"] < time.time() + 86_400

    service.script = lambda _: Response(status=410)
    owner.post("/notifications/test")
    wait_until(lambda: not targets(owner), "the dead subscription to go", PATIENCE)


def test_a_browser_that_is_cut_off_gets_no_more_pushes(board):
    owner = board.enrol()
    owner.post("/notifications", Subscription("https://kept.test/").target)
    revoked = Person(board, owner.key)
    revoked.sign_in()
    lost = board.enrol("", owner.post("/invitations", {"for": "device"})["url"])
    for browser, host in ((revoked, "revoked"), (lost, "lost")):
        browser.post("/notifications", Subscription(f"https://{host}.test/").target)
    assert len(targets(owner)) == 3
    [token] = [each["id"] for each in revoked.get("/tokens")["tokens"] if each["is_this"]]
    owner.request("DELETE", f"/tokens/{token}").expect(204)
    owner.request("DELETE", f"/keys/{lost.key.id}").expect(204)
    assert [each["host"] for each in targets(owner)] == ["kept.test"]


def test_a_webhook_gets_what_ntfy_takes_and_is_not_flooded(board, serve):
    ntfy = serve("ntfy.test")
    owner = board.enrol()
    machine, token, guests = owner.pair(), owner.new_token(), owner.invite("Bob").pair()
    owner.post("/notifications", {"kind": "webhook", "url": "https://ntfy.test/secret-topic"})
    assert "secret-topic" not in str(targets(owner))
    need(guests, new_session(), title="Another account's")
    machine.send(event("session.started", new_session(), 0))
    need(machine, session := new_session(), title="Fix\r\nActions: \x1b[2J")
    [request] = arrived(ntfy, 1)
    assert (request.method, request.target) == ("POST", "/secret-topic")
    assert unquote(request.headers["Click"]) == f"{board.url}/#/session/{session}"
    assert request.headers["Title"] == "garth" and "Actions" not in str(request.headers)
    assert re.fullmatch(rb"Fix[^\x1b]*: Asks for your approval, on laptop", request.body)

    for seq in range(1, 10):
        need(machine, session, seq)
    owner.post("/notifications/test")
    wait_until(lambda: metrics(board, token)["notifications_total"] >= 4, "the rest", PATIENCE)
    assert sorted(each.body[:3] for each in ntfy.requests) == [b"Fix"] * 3 + [b"gar"]


def test_a_failure_is_shown_and_tried_again(board, serve):
    owner = board.enrol()
    shown = []

    def answer(_):
        shown.append(targets(owner)[0]["error"])
        return Response(status=503 if len(shown) == 1 else 200)
    serve("ntfy.test", answer)
    owner.post("/notifications", {"kind": "webhook", "url": "https://ntfy.test/topic"})
    owner.post("/notifications/test")
    wait_until(lambda: len(shown) == 2 and not targets(owner)[0]["error"], "a retry", PATIENCE)
    assert shown == [None, "It answered 503."]


def test_only_the_owner_can_notify_a_private_address(board, serve):
    service = serve("inside.test")
    owner = board.enrol()
    guest = owner.invite("Bob")
    webhook = {"kind": "webhook", "url": "https://inside.test/"}
    # First, so that there is a kept connection for the guest not to get.
    owner.post("/notifications", webhook)
    owner.post("/notifications/test")
    arrived(service, 1)

    guest.request("POST", "/notifications", {**webhook, "url": board.url}).expect(403)
    for target in (webhook, Subscription("https://inside.test/push").target,
                   {**webhook, "url": f"https://{service.address}/"},
                   {**webhook, "url": f"https://[::ffff:{service.address}]/"}):
        guest.post("/notifications", target)
    guest.post("/notifications/test")
    wait_until(lambda: all(each["error"] for each in targets(guest)), "four errors", PATIENCE)
    assert all("public address" in each["error"] for each in targets(guest))
    assert (len(service.requests), service.connections) == (1, 1)
