"""`garth control verify`, on sessionpipe's public vectors and on rules that those leave out."""

import json
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness.programs import GARTH, PROJECT
from harness.signing import MACHINE, NOW, RP_ID, DeviceKey, Passkey, command, encoded

VECTORS = sorted((PROJECT / "../shared/conformance/control-vectors").glob("*.json"))
DAY = 24 * 3_600_000
PASSKEY = Passkey()
DEVICE = DeviceKey()


def run(stdin):
    return subprocess.run([GARTH, "control", "verify"], input=stdin, capture_output=True)


def verdict(given):
    return json.loads(run(json.dumps(given).encode()).stdout)


def outcome(signed, keys=(PASSKEY, DEVICE), **state):
    found = verdict({"signed": signed, "machine": MACHINE, "rp_id": RP_ID, "now": NOW,
                     "trusted": [key.record for key in keys], **state})
    return found["via"] if found["ok"] else found["code"]


@pytest.mark.skipif(not VECTORS, reason="sessionpipe's conformance data is not there")
def test_every_public_vector():
    vectors = [json.loads(path.read_text()) for path in VECTORS]
    assert ({vector["name"]: verdict(vector["input"]) for vector in vectors}
            == {vector["name"]: vector["expect"] for vector in vectors})


def file(name="a.png", **fields):
    return {"name": name, "type": "image/png", "size": 1, "sha256": "A" * 43, **fields}


@pytest.mark.parametrize("good, bad, code", [
    ({}, {"machine": "m_" + "b" * 20}, "wrong_machine"),
    ({"v": 1.0}, {"v": "1"}, "not_a_command"),
    ({"iat": float(NOW)}, {"iat": NOW + 0.5}, "malformed"),
    ({"iat": NOW + 300_000}, {"iat": 1e30}, "future"),
    ({"iat": NOW - DAY}, {"iat": NOW - DAY - 1}, "too_old"),
    ({"session": "codex:abc"}, {"session": "claude-code:abc"}, "bad_session"),
    ({"text": "😀" * 10_000}, {"text": "😀" * 10_000 + "x"}, "bad_fields"),
    ({"text": "\u3000x"}, {"text": "\u3000\ufeff\u2028"}, "bad_fields"),
    ({"note": ""}, {"note": None}, "bad_fields"),
    ({"files": [file("a b")]}, {"files": [file("a/b")]}, "bad_fields"),
    ({"files": [file("e\u0301" * 200)]}, {"files": [file("é" * 201)]}, "bad_fields"),
    ({"files": [file("é"), file("e")]}, {"files": [file("É"), file("e\u0301")]}, "bad_fields"),
    ({"files": [file()]}, {"files": [file(sha256=None)]}, "bad_fields"),
    *[({"kind": "start", "text": "-x", "cwd": good}, {"kind": "start", "text": "x", "cwd": bad},
       "bad_fields") for good, bad in [("/a", "a"), ("~", "~root"), ("C:\\a", "/a\0b")]],
    ({"kind": "permission.answer", "for": "x", "decision": "deny"},
     {"kind": "permission.answer", "for": "x" * 129, "decision": "deny"}, "bad_fields"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_fields(good, bad, code):
    assert outcome(PASSKEY.confirm(command(**good))) == "confirm"
    assert outcome(PASSKEY.confirm(command(**bad))) == code


def test_a_nonce_counts_once():
    signed = DEVICE.grant(command(nonce="n" * 22))
    assert outcome(signed, seen_nonces=["m" * 22]) == "grant"
    assert outcome(signed, seen_nonces=["n" * 22]) == "replay"


def test_the_edges_of_a_grant():
    assert outcome(PASSKEY.grant(command(), NOW - DAY, NOW)) == "grant"
    assert outcome(PASSKEY.grant(command(), NOW - DAY, NOW - 1)) == "outside_grant"
    assert outcome(PASSKEY.grant(command(), NOW, NOW)) == "bad_grant"


def longer_length(der):
    return der[:1] + b"\x81" + der[1:]


@pytest.mark.parametrize("fault", [
    {"flags": 1}, {"flags": 4}, {"reshape": longer_length}, {"reshape": lambda der: der + b"\0"},
    *[{"origin": origin} for origin in (
        f"https://{RP_ID}/", f"https://{RP_ID}:443", f"https://evil.test/.{RP_ID}",
        f"https://evil.test#.{RP_ID}", f"https://{RP_ID}.evil.test", f"https://a@{RP_ID}")]])
def test_a_passkeys_assertion(fault):
    assert outcome(PASSKEY.confirm(command(), origin=f"https://app.{RP_ID}:8443")) == "confirm"
    assert outcome(PASSKEY.confirm(command(), **fault)) == "bad_assertion"


def test_a_device_key_signs_for_one_receiver():
    assert outcome(DEVICE.confirm(command())) == "confirm"
    assert outcome(DEVICE.confirm(command(), rp_id="other.test")) == "bad_assertion"
    assert outcome(DEVICE.confirm(command()), keys=[PASSKEY]) == "untrusted_key"


def test_only_a_key_that_could_verify_is_added():
    def add(record):
        return outcome(PASSKEY.confirm(
            command(kind="key.add", session="sessionpipe:keys", key=record)))

    strong = Passkey(rsa.generate_private_key(65537, 2048))
    assert add(strong.record) == "confirm"
    assert outcome(strong.confirm(command()), keys=[strong]) == "confirm"
    for record in (Passkey(rsa.generate_private_key(65537, 1024)).record,
                   Passkey(ec.generate_private_key(ec.SECP384R1())).record,
                   {**strong.record, "alg": -7},
                   {**PASSKEY.record, "spki": encoded(PASSKEY.spki + b"\0")},
                   {**DEVICE.record, "type": "token"}):
        assert add(record) == "bad_fields"


@pytest.mark.parametrize("key", [PASSKEY, DEVICE])
def test_a_pairing_proof_is_for_one_code(key):
    given = {"machine": MACHINE, "rp_id": RP_ID, "key": key.record,
             "proof": key.answer("pair", f"sessionpipe.pair:{MACHINE}:first-code")}
    assert verdict({**given, "code": "first-code"}) == {"ok": True}
    assert verdict({**given, "code": "other-code"}) == {"ok": False}


def test_a_member_of_any_other_type_is_refused_and_crashes_nothing():
    signed = PASSKEY.grant(command())
    assert outcome(signed) == "grant"
    for other in (None, 7, "x", [], {}):
        broken = [{**signed, name: other} for name in signed]
        broken += [{**signed, "grant": {**signed["grant"], name: other}}
                   for name in signed["grant"]]
        assert "grant" not in {outcome(message) for message in [other, *broken]}


@pytest.mark.parametrize("stdin", [b"", b"[]", b"{", '{"signed": {}}'.encode("utf-16")])
def test_other_input_is_an_error_that_names_the_fix(stdin):
    result = run(stdin)
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"JSON object in UTF-8" in result.stderr
