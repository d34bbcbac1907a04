"""Who may use a board: links, passkeys, tokens and accounts, on both databases."""

import hashlib
import json
from pathlib import Path

from boarding import live, metrics, routes
from granting import complaint
from harness.board import HELLO, Person, event
from harness.receiver import API, new_session
from harness.signing import Passkey


def secret_of(link):
    return link.rpartition("/")[2]


def cookie_of(person):
    return person.cookie.partition("=")[2]


def try_enrol(board, link, name="Eve", key=None):
    return Person(board, None).request("POST", "/enrol", {
        "invite": secret_of(link), "name": name, "key": key or Passkey().record}).status


def invitation(person, purpose):
    return person.post("/invitations", {"for": purpose})["url"]


def another_browser(person):
    browser = Person(person.board, person.key)
    browser.sign_in()
    return browser


def is_signed_in(person):
    return {200: True, 401: False}[person.request("GET", "/sessions").status]


def test_the_first_link_makes_one_owner_and_invitations_make_the_rest(board):
    earlier = board.first_link
    board.kill()
    board.start()
    assert try_enrol(board, "/garth_" + "0" * 48) == 404
    assert try_enrol(board, board.first_link, key={"id": "a", "alg": -7, "spki": "AAAA"}) == 400
    assert try_enrol(board, board.first_link, name="\x1b[2J") == 400
    owner = board.enrol("Ada")
    assert [try_enrol(board, link) for link in (board.first_link, earlier)] == [404, 404]
    account = owner.get("/me")["account"]
    assert (account["name"], account["is_owner"], account["key_id"]) == ("Ada", True, owner.key.id)

    link = invitation(owner, "person")
    assert Person(board, None).post("/invitation", {"invite": secret_of(link)}) == {"account": None}
    assert try_enrol(board, link, name="Ada") == 409
    assert try_enrol(board, link, key=owner.key.record) == 409
    guest = board.enrol("Bob", link)
    assert try_enrol(board, link) == 404
    assert not guest.get("/me")["account"]["is_owner"]
    guest.request("POST", "/invitations", {"for": "person"}).expect(403)
    assert board.enrol("Ada", invitation(guest, "device")).get("/me")["account"]["name"] == "Bob"

    link = invitation(owner, "person")
    board.sql("UPDATE tokens SET expires_ms = expires_ms - 86400001 WHERE kind = 'invitation'")
    assert try_enrol(board, link) == 404
    board.kill()
    board.start()
    assert "/join/" not in board.log and is_signed_in(owner)


def test_invite_lets_in_someone_who_has_the_database(board, workspace):
    owner = board.enrol("Ada")
    invite = ("board", "invite", "--database", board.database)
    assert "there are: Ada" in complaint(workspace, *invite, "Nobody")
    again = board.enrol("", workspace.garth(*invite, "Ada").stdout.strip())
    assert again.get("/me")["account"]["id"] == owner.get("/me")["account"]["id"]
    link = workspace.garth("board", "invite", env={"GARTH_BOARD_DATABASE": board.database}).stdout
    assert link.startswith(f"{board.url}/#/join/")
    assert not board.enrol("Bob", link.strip()).get("/me")["account"]["is_owner"]


def test_a_board_that_is_renamed_says_how_to_get_in_again(board, workspace):
    board.enrol("Ada")
    board.kill()
    board.start("--url", "https://board.test")
    assert "garth board invite NAME" in board.log
    link = workspace.garth("board", "invite", "--database", board.database, "Ada").stdout.strip()
    assert link.startswith("https://board.test/")
    assert board.enrol("", link).get("/me")["account"]["is_owner"]


def test_signing_in_needs_a_fresh_challenge_signed_on_this_page_by_an_enrolled_key(board):
    key = board.enrol().key
    browser = Person(board, key)
    challenge = browser.post("/challenge")["challenge"]

    def attempt(assertion, text=challenge):
        return browser.request("POST", "/signin", {"challenge": text, "assertion": assertion})

    forged = board.own(Passkey()).answer("signin", challenge)
    for assertion in (forged, {**forged, "cred": key.id}, {**forged, "cred": "\0"}, None, {},
                      key.answer("signin", "another"), key.answer("signin", challenge, flags=1),
                      key.answer("signin", challenge, origin="http://localhost:3000"),
                      {**key.answer("signin", challenge), "cd": None}):
        attempt(assertion).expect(401)
    attempt(key.answer("signin", "my own"), "my own").expect(401)
    assert browser.cookie is None

    good = key.answer("signin", challenge)
    assert {"HttpOnly", "SameSite=Strict"} <= set(attempt(good).headers["set-cookie"].split("; "))
    assert is_signed_in(browser)
    attempt(good).expect(401)
    board.sql("UPDATE tokens SET expires_ms = expires_ms - 2592000001")
    assert not is_signed_in(browser)


def test_each_route_takes_only_its_own_kind_of_token(board):
    owner = board.enrol()
    machine = owner.pair()
    machine.send(event("session.started", new_session(), 0, about={"title": "private"}))
    tokens = {"Browser": cookie_of(another_browser(owner)), "Machine": machine.token,
              "Sink": owner.new_token(), "paired sink": machine.sink_token, "none": "",
              "invitation": secret_of(invitation(owner, "device")),
              "challenge": owner.post("/challenge")["challenge"],
              "hash": hashlib.sha256(cookie_of(owner).encode()).hexdigest()}

    def ask(route, token):
        if route.path.endswith("/control"):
            route = route._replace(path=f"{route.path}?machine={machine.id}")
        return route.ask(board, bearer=token or None,
                         headers={"origin": board.url, "cookie": f"garth={token}"})

    guarded = routes("Browser", "Sink", "Machine")
    for route in guarded:
        for kind, token in tokens.items():
            if kind.split()[-1].title() != route.caller:
                refusal = ask(route, token)
                assert (refusal.status, set(refusal.json)) == (401, {"reason", "detail"}), route
    for route in sorted(guarded, key=lambda route: route.path.endswith(("/signout", "/off"))):
        if not route.path.endswith("/live"):
            assert ask(route, tokens[route.caller]).status in (200, 201, 202, 204, 400, 404), route

    assert {route.path.rpartition("/")[2] for route in set(routes()) - set(guarded)} == {
        "sessionpipe", "healthz", "me", "invitation", "enrol", "challenge", "signin", "pair"}
    for route in set(routes()) - set(guarded):
        said = ask(route, "").body.decode()
        assert not [word for word in ("Ada", "private", "laptop") if word in said], route
    for kind in ("Machine", "invitation", "challenge"):
        board.request("POST", f"{API}/control/pair", HELLO, bearer=tokens[kind]).expect(401)
    board.request("POST", f"{API}/control/pair", HELLO, bearer=cookie_of(owner)).expect(401)
    for kind in ("Sink", "challenge"):
        assert try_enrol(board, tokens[kind]) == 404


def test_accounts_are_separate(board):
    owner = board.enrol()
    guest = owner.invite("Bob")
    for victim, other in ((owner, guest), (guest, owner)):
        check_separation(board, victim, other)


def check_separation(board, victim, other):
    machine, session, sink = victim.pair(), new_session(), victim.new_token()
    own = other.pair({**HELLO, "name": "desk"})
    victim.post("/keys", {"key": Passkey().record, "name": "Spare"})
    target = victim.post("/notifications", {"kind": "webhook", "url": "https://hook.test/x"})["id"]
    code = board.request("POST", f"{API}/control/pair", HELLO, bearer=sink).expect()["code"]
    with live(other) as news:
        machine.send(event("session.started", session, 0, about={"title": session}))
        file = victim.upload("a.txt", session.encode())
        command = victim.send(machine.id, "prompt", session, text="secret", files=[file])
        own.send(event("session.started", mine := new_session(), 0))
        assert next(told["sessions"] for told in news if told["sessions"]) == [mine]

    def everything(person):
        return json.dumps([person.get(path) for path in (
            "/me", "/sessions", "/keys", "/tokens", "/notifications")] + list(person.machines()))

    before = everything(victim), victim.get("/session", ref=session)
    token = victim.get("/tokens")["tokens"][0]["id"]
    for name in (session, machine.id, victim.key.id, token, target):
        assert name in before[0] and name not in everything(other)
    assert victim.sessions(q=session) and not other.sessions(q=session)
    proof = other.key.answer("pair", "")
    for request in (("GET", f"/session?ref={session}"), ("POST", "/forget", {"ref": session}),
                    ("POST", "/commands", other.sign(machine.id, "cancel", session)),
                    ("POST", "/commands", victim.sign(machine.id, "cancel", session)),
                    ("GET", f"/pairing?code={code}"),
                    ("POST", "/pairing", {"code": code, "proof": proof}),
                    ("DELETE", f"/machines/{machine.id}"), ("DELETE", f"/keys/{victim.key.id}"),
                    ("DELETE", f"/tokens/{token}"), ("DELETE", f"/notifications/{target}")):
        assert other.request(*request).status == 404, request
    other.request("POST", "/keys", {"key": victim.key.record}).expect(409)
    other.request("POST", "/commands", victim.sign(own.id, "cancel", mine)).expect(400)
    other.request("POST", "/commands",
                  other.sign(own.id, "prompt", mine, text="x", files=[file])).expect(400)
    own.request("GET", f"?machine={machine.id}").expect(401)
    own.request("GET", f"/files/{file['sha256']}").expect(404)
    own.ack(command)
    board.request("GET", f"{API}/control/pair?code={code}", bearer=own.sink_token).expect(401)
    board.request("POST", f"{API}/control/pair", {**HELLO, "machine": machine.id},
                  bearer=own.sink_token).expect(404)
    own.send(event("session.started", session, 1), event("session.forgotten", session, 2))
    own.request("POST", "/off", {"machine": machine.id}).expect()

    assert (everything(victim), victim.get("/session", ref=session)) == before
    assert [message["id"] for message in machine.poll()] == [command]
    assert machine.request("GET", f"/files/{file['sha256']}").body == session.encode()
    assert victim.get("/pairing", code=code)["code"] == code


def test_tokens_are_stored_as_hashes_and_revoked_at_once(board):
    owner = board.enrol()
    machine, sink = owner.pair(), owner.post("/tokens", {"name": "CI"})
    stored = str([board.sql(f"SELECT * FROM {table}") for table in ("pairings", "machines")])
    secrets = [cookie_of(owner), machine.token, machine.sink_token, sink["token"],
               secret_of(invitation(owner, "person"))]
    stored += str(board.sql("SELECT * FROM tokens")) + str(owner.get("/tokens")) + board.log
    for secret in secrets:
        assert secret[6:] not in stored and hashlib.sha256(secret.encode()).hexdigest() in stored
    if "://" not in board.database:
        files = Path(board.database).parent.glob("board.db*")
        assert {file.stat().st_mode & 0o077 for file in files} == {0}

    started = event("session.started", new_session(), 0)
    board.send(sink["token"], started).expect(202)
    owner.request("DELETE", f"/tokens/{sink['id']}").expect(204)
    board.send(sink["token"], started).expect(401)
    machine.send(started)
    assert machine.poll() == []
    owner.request("DELETE", f"/machines/{machine.id}").expect(204)
    board.send(machine.sink_token, started).expect(401)
    machine.request("GET", f"?machine={machine.id}").expect(401)


def test_a_browser_that_is_signed_out_hears_no_more(board, start_board):
    owner = board.enrol()
    token = owner.new_token()
    # Where it can, another board does the revoking.
    is_shared = "://" in board.database
    revoker = Person(start_board("--url", board.url, database=board.database)
                     if is_shared else board, owner.key, owner.cookie)

    def revoke(browser):
        [own] = [each for each in browser.get("/tokens")["tokens"] if each["is_this"]]
        revoker.request("DELETE", f"/tokens/{own['id']}").expect(204)

    for browser, end in (
            (another_browser(owner), revoke),
            (another_browser(owner), lambda it: Person(board, None, it.cookie).post("/signout")),
            (board.enrol("", invitation(owner, "device")),
             lambda it: revoker.request("DELETE", f"/keys/{it.key.id}").expect(204))):
        with live(browser) as news:
            board.send(token, event("session.started", session := new_session(), 0)).expect(202)
            assert any(session in (told["sessions"] or []) for told in news)
            end(browser)
            board.send(token, event("session.started", session := new_session(), 0)).expect(202)
            assert session not in str(list(news))
        assert not is_signed_in(browser) and is_signed_in(owner)


def test_removing_a_key_ends_the_links_that_it_may_have_made(board):
    owner = board.enrol()
    owner.request("DELETE", f"/keys/{owner.key.id}").expect(400)
    lost = board.enrol("", invitation(owner, "device"))
    links = [invitation(lost, purpose) for purpose in ("device", "person")]
    owner.request("DELETE", f"/keys/{lost.key.id}").expect(204)
    assert [try_enrol(board, link) for link in links] == [404, 404]
    assert try_enrol(board, invitation(owner, "person")) == 201


def test_health_is_for_anyone_and_metrics_for_the_owner(board):
    owner = board.enrol()
    machine, token = owner.pair(), owner.new_token()
    by_address = {"host": f"127.0.1.1:{board.port}"}
    assert board.request("GET", "/healthz", headers=by_address).expect() == {"status": "ok"}
    assert board.request("GET", "/metrics", bearer=token, headers=by_address).status == 200
    for other in (owner.invite("Bob").new_token(), machine.sink_token):
        board.request("GET", "/metrics", bearer=other).expect(403)
    machine.send(*(event("session.started", new_session(), 0) for _ in range(3)))
    with live(owner):
        counts = metrics(board, token)
    assert (counts["events_total"], counts["pages"], counts["polls"]) == (3, 1, 0)
    assert counts['responses_total{status="403"}'] == 2 and counts["connections"] >= 2

    board.sql("ALTER TABLE format RENAME TO hidden")
    board.request("GET", "/healthz").expect(503)
    board.sql("ALTER TABLE hidden RENAME TO format")
    board.request("GET", "/healthz").expect(200)
