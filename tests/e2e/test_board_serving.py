"""How a board is reached: its address, TLS, nginx, its service, and what it asks of clients."""

import http.client
import os
import re
import shlex
import shutil
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from boarding import PROJECT, live, metrics, routes
from commanding import report
from daemons import Daemon
from granting import complaint
from harness.board import HELLO, PAGE, Person, event
from harness.hosts import resolving
from harness.postgres import free_port
from harness.programs import GARTH
from harness.receiver import API, PATIENCE, new_session
from harness.waiting import wait_until
from qr_reader import read_qr_code

NAME = "board.example.test"
MIB = 1 << 20


@pytest.fixture
def board(start_board):
    """Nothing here depends on the kind of database."""
    return start_board()


def listening(workspace, process):
    lines = workspace.host("ss", "-Hltnp").stdout.splitlines()
    return [line.split()[3] for line in lines if f"pid={process.pid}," in line]


def dial(board, first_bytes):
    client = socket.create_connection(("127.0.0.1", board.port), PATIENCE)
    client.sendall(first_bytes)
    return client


def head_of(method, path, *fields):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *fields, "", ""]).encode()


def status_for(board, request):
    with dial(board, request) as client, client.makefile("rb") as answer:
        return int(answer.readline().split()[1])


def test_it_starts_on_loopback_and_shows_links_as_qr_codes(workspace, terminal):
    screen = terminal(GARTH, "board", "serve").wait_for("the board is at http://localhost:7878;")
    assert read_qr_code(screen) == re.search(r"http://localhost:7878/#/join/\w+", screen)[0]
    assert re.findall(r"\S+:7878", workspace.host("ss", "-Hltn").stdout) == ["127.0.0.1:7878"]
    assert "another board is using" in complaint(workspace, "board", "serve", "--listen", ":0")
    assert "--listen" in complaint(workspace, "board", "serve", "--database", "~/other.db")
    assert workspace.garth("board", "invite").stdout.startswith("http://localhost:7878/#/join/")


def test_pairing_shows_a_link_its_qr_code_and_the_digits_that_the_page_has(board, terminal):
    owner = board.enrol()
    connecting = terminal(GARTH, "connect", board.url, "--tier", "2")
    digits = connecting.wait_for_match(r"digits: (\d{6})")[1]
    link = connecting.wait_for_match(rf"{board.url}/#/pair/([\w-]+)")
    assert read_qr_code(connecting.screen()) == link[0]
    assert owner.get("/pairing", code=link[1])["check"] == digits
    owner.approve(link[1]).expect()
    connecting.wait_for("approved by Ada")
    assert connecting.wait_for_exit(PATIENCE) == 0


def test_beyond_loopback_it_needs_an_https_name(workspace, start_board, authority):
    identity = authority.issue(NAME)
    tls = ("--tls-cert", identity.certificate, "--tls-key", identity.key)
    for options in (("--listen", "0.0.0.0:0"), ("--listen", "[::]:0"), tls,
                    *(("--listen", "0.0.0.0:0", "--url", url) for url in (
                        f"http://{NAME}", "http://localhost", "https://127.0.0.1",
                        f"https://{NAME}/board"))):
        assert "--url" in complaint(workspace, "board", "serve", *options)
    assert "certificate's key" in complaint(workspace, "board", "serve", "--url", f"https://{NAME}",
                                            *tls[:3], authority.identity.key)
    process = workspace.start_garth("board", "serve", "--listen", "0.0.0.0:7879",
                                    "--url", f"https://{NAME}")
    assert wait_until(lambda: listening(workspace, process), "a socket", PATIENCE) == [
        "0.0.0.0:7879"]


def test_its_own_certificate_is_renewed_without_a_restart(start_board, authority, tmp_path):
    first, second = authority.issue(NAME), authority.issue(NAME)
    certificate = shutil.copy(first.certificate, tmp_path)
    key = shutil.copy(first.key, tmp_path)
    port = free_port()
    board = start_board("--url", f"https://{NAME}:{port}", "--tls-cert", certificate,
                        "--tls-key", key, trusted_ca=authority.certificate, port=port)

    def presents(identity):
        with closing(board.connection()) as connection:
            connection.connect()
            return connection.sock.getpeercert(True) == ssl.PEM_cert_to_DER_cert(
                identity.certificate.read_text())

    with resolving(NAME, "127.0.0.1"):
        owner = board.enrol()
        assert owner.cookie.startswith("__Host-")
        assert "max-age" in board.request("GET", "/").headers["strict-transport-security"]
        with dial(board, head_of("GET", "/healthz")) as plain:
            assert b"HTTP" not in plain.recv(100)
        with live(owner) as news:
            shutil.copy(authority.identity.key, key)
            assert presents(first)
            shutil.copy(second.certificate, certificate)
            shutil.copy(second.key, key)
            assert presents(second)
            board.send(owner.new_token(), event("session.started", session := new_session(), 0))
            assert next(news)["sessions"] == [session]
        assert "; Secure" in owner.request("POST", "/signout", {}).headers["set-cookie"]


def start_recipe(daemon, board, identity):
    recipe = re.search(r"```nginx\n(.*?)```", (PROJECT / "docs/board.md").read_text(), re.DOTALL)[1]
    recipe = re.sub(r"/etc/ssl/board/\w+\.pem", str(daemon.present(identity)), recipe)
    spools = "".join(f"{kind}_temp_path spool;"
                     for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    config = daemon.write("nginx.conf", f"""
        daemon off; master_process off; error_log stderr; pid nginx.pid;
        events {{}}
        http {{ {spools} access_log off; {recipe.replace(":7878", f":{board.port}")} }}""")
    daemon.start("nginx", "-p", daemon.folder, "-e", "stderr", "-c", config, ports=[443])


def test_the_manuals_recipe_works_behind_nginx(start_board, authority, workspace):
    board = start_board("--url", f"https://{NAME}", trusted_ca=authority.certificate)
    with Daemon("127.0.1.9") as nginx, ThreadPoolExecutor() as threads:
        nginx.be_named(NAME)
        start_recipe(nginx, board, authority.issue(NAME))
        assert b"<script" in board.request("GET", "/").body
        assert workspace.host("curl", "-so", "/dev/null", "-w", "%{http_version} %{http_code}",
                              "--cacert", authority.certificate, board.url).stdout == "2 200"
        owner = board.enrol()
        machine, token = owner.pair(), owner.new_token()
        with live(owner) as news:
            machine.send(event("session.started", session := new_session(), 0))
            assert next(news)["sessions"] == [session]

        content = os.urandom(25 * MIB)
        file = owner.upload("large.bin", content, "application/octet-stream")
        polling = threads.submit(machine.poll, 25)
        wait_until(lambda: metrics(board, token)["polls"] == 1, "the poll to wait", PATIENCE)
        command = owner.send(machine.id, "prompt", session, text="see", files=[file])
        assert [message["id"] for message in polling.result()] == [command]
        assert machine.request("GET", f"/files/{file['sha256']}").body == content
        assert owner.request("PUT", "/files/x", content + b"!").expect(413)["reason"] == "too_large"

        code = board.request("POST", f"{API}/control/pair", HELLO, bearer=token,
                             headers={"x-forwarded-for": "192.0.2.1"}).expect()["code"]
        assert owner.get("/pairing", code=code)["from"].startswith("127.")

        real = owner.connect(workspace)
        report(workspace, "SessionStart", session := new_session(), source="startup")
        wait_until(lambda: owner.sessions(q=session), "the session", PATIENCE)
        added = owner.send(real, "key.add", "sessionpipe:keys", key=owner.key.record, confirm=True)
        assert owner.await_outcome("sessionpipe:keys", added)["outcome"] == "delivered"


def test_install_writes_a_unit_that_serves_the_same_board(workspace, postgres_server):
    database = postgres_server.new_database().replace("app@", "app:hunter2@")
    unit = workspace.garth("board", "install", "--dry-run", "--url", f"https://{NAME}",
                           "--max-tier", "1", "--database", database).stdout
    assert "systemctl --user enable garth-board.service" in unit
    assert not (workspace.home / ".config/systemd").exists()
    command = shlex.split(re.search(r"ExecStart=(.*)", unit)[1])
    assert "hunter2" not in unit and "postgresql" not in str(command)
    assert "hunter2" not in workspace.garth("board", "install", "--dry-run", "--database",
                                            "postgresql:///board?password=hunter2&user=a").stdout
    variables = shlex.split(" ".join(re.findall(r"Environment=(.*)", unit)))
    process = workspace.start("env", *variables, *command)
    assert any(f"the board is at https://{NAME};" in line for line in process.stderr)
    assert '"max_tier":1' in workspace.host(
        "curl", "-s", "http://127.0.0.1:7878/.well-known/sessionpipe").stdout
    assert NAME in workspace.garth("board", "invite", "--database", database).stdout

    assert "--url" in complaint(workspace, "board", "install", "--dry-run", "--listen", "0.0.0.0:1")
    assert "disable --now garth-board" in workspace.garth("board", "uninstall", "--dry-run").stdout


def test_without_systemd_it_supervises_itself_until_it_is_uninstalled(workspace, board):
    port = free_port()

    def pids():
        return re.findall(rf":{port} .*pid=(\d+)", workspace.host("ss", "-Hltnp").stdout)

    assert "can't listen" in complaint(workspace, "board", "install", "--listen", str(board.port))
    try:
        for tier in "12":
            workspace.garth("board", "install", "--listen", str(port), "--max-tier", tier)
            assert f'"max_tier":{tier}' in workspace.host(
                "curl", "-s", f"http://localhost:{port}/.well-known/sessionpipe").stdout
        first, = pids()
        os.kill(int(first), signal.SIGKILL)
        second, = wait_until(lambda: set(pids()) - {first}, "another board", PATIENCE)
        supervisor = os.getsid(int(second))
    finally:
        said = workspace.garth("board", "uninstall").stderr
    assert "stopped" in said and pids() == []
    assert workspace.host("ps", "-o", "stat=", "-p", str(supervisor),
                          check=False).stdout[:1] in ("", "Z")
    assert "no such service" in workspace.garth("board", "uninstall").stderr


def test_every_answer_has_the_policy_and_another_host_gets_nothing(board):
    owner = board.enrol()
    page = board.request("GET", "/")
    script = re.search(r'<script[^>]* src="/?([^"]+)"', page.body.decode())[1]
    for path, status in (("/", 200), (f"/{script}", 200), ("/healthz", 200), ("/nothing", 404),
                         ("/../etc/passwd", 404), (f"{PAGE}/sessions", 401)):
        answer = board.request("GET", path)
        policy = answer.headers["content-security-policy"]
        assert answer.status == status and "unsafe" not in policy and "*" not in policy
        assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(
            policy.split("; "))
        assert answer.headers["x-content-type-options"] == "nosniff"
    assert owner.request("GET", "/sessions").headers["cache-control"] == "no-store"
    assert board.request("GET", "/", headers={"if-none-match": page.headers["etag"]}).status == 304
    moved = board.request("GET", "/", headers={"host": f"127.0.0.1:{board.port}"})
    assert (moved.status, moved.headers["location"]) == (302, board.url + "/")

    for host in ("other.test", f"localhost.other.test:{board.port}", "localhost@other.test", ""):
        board.request("GET", "/", headers={"host": host}).expect(421)
        for route in routes():
            if route.path not in ("/healthz", "/metrics"):
                route.ask(board, headers={"host": host, "cookie": owner.cookie}).expect(421)


def test_another_origin_can_use_no_route_of_the_page(board):
    owner = board.enrol()
    for route in routes("Browser", "Stranger"):
        for fields in ({"origin": "http://localhost:3000"}, {"origin": "null"},
                       {"sec-fetch-site": "same-site"}, *[{}] * (route.method != "GET")):
            refusal = route.ask(board, headers={"cookie": owner.cookie, **fields})
            assert refusal.expect(403)["reason"] == "wrong_origin"
            assert "access-control-allow-origin" not in refusal.headers
    own_page = {"origin": None, "sec-fetch-site": "same-origin"}
    owner.request("GET", "/keys", headers=own_page).expect()


def test_a_body_over_its_limit_is_refused_and_the_client_hears_so(board):
    owner = board.enrol()
    token = owner.new_token()
    for route in routes("Browser", "Sink", "Machine", "Stranger"):
        assert status_for(board, head_of(route.method, route.path, f"Origin: {board.url}",
                                         f"Content-Length: {25 * MIB + 1}")) == 413, route
    for size, status in ((262_144, 400), (262_145, 413), (20 * MIB, 413)):
        board.request("POST", f"{API}/events", b" " * size, bearer=token).expect(status)
    for size, status in ((262_144, 400), (262_145, 413)):
        assert status_for(board, head_of(
            "POST", f"{API}/events", f"Authorization: Bearer {token}", "Transfer-Encoding: chunked")
            + b"%x\r\n%b\r\n0\r\n\r\n" % (size, b" " * size)) == status
    Person(board, None).request("PUT", "/files/x", bytes(20 * MIB)).expect(401)


def test_slow_strangers_hold_up_nobody(board):
    owner = board.enrol()
    with ExitStack() as held:
        for _ in range(140):
            for start in (b"", b"GET / HT", head_of("GET", "/", f"Content-Length: {4 * MIB}"),
                          head_of("POST", f"{API}/events", "Content-Length: 9") + b"{",
                          head_of("PUT", f"{PAGE}/files/x", f"Origin: {board.url}",
                                  f"Content-Length: {25 * MIB}")):
                held.enter_context(dial(board, start))
        slow = held.enter_context(dial(board, b"GET /healthz HT"))
        owner.upload("large.bin", bytes(5 * MIB))
        slow.sendall(b"TP/1.1\r\n\r\n")
        assert slow.recv(12) == b"HTTP/1.1 200"
    token = owner.new_token()
    wait_until(lambda: metrics(board, token)["connections"] <= 2, "all to be let go", PATIENCE)


def test_a_client_that_stalls_is_cut_off(board):
    board.kill()
    board.start(under=["faketime", "-f", "+0 x100"])
    for start in (b"", b"GET / HT", head_of("POST", f"{API}/events", "Content-Length: 9") + b"{"):
        with dial(board, start) as client, pytest.raises(ConnectionResetError):
            client.recv(1)


def test_malformed_requests_are_refused_and_good_ones_keep_their_connection(board):
    owner = board.enrol()
    post = ("POST", f"{PAGE}/tokens", f"Origin: {board.url}", f"Cookie: {owner.cookie}")
    for request in (b"\x16\x03\x01\r\n\r\n", b"GET / HTTP/1.1\n\n", b"GET / HTTP/9\r\n\r\n",
                    head_of("GET", "/", "X: " + "x" * 70_000), head_of(*post, "Content-Length: -1"),
                    head_of(*post, "Content-Length: 5", "Transfer-Encoding: chunked"),
                    head_of(*post, "Transfer-Encoding: chunked") + b"zz\r\n"):
        assert status_for(board, request) == 400, request[:80]
    for body in (b"", b"null", b"[" * 60_000, b'{"name": "\xff', b'{"name": 1}', b'["name"]'):
        for path in ("/tokens", "/keys", "/invitations", "/notifications"):
            owner.request("POST", path, body).expect(400)
    for query in ("%ff", "x" * 2000):
        owner.request("GET", f"/sessions?q={query}").expect(400)
    with dial(board, head_of(*post, "Content-Length: 12", "Expect: 100-continue")) as client:
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        client.sendall(b'{"name":"a"}')
        assert client.recv(12) == b"HTTP/1.1 201"
    with closing(http.client.HTTPConnection("localhost", board.port, timeout=PATIENCE)) as client:
        for method, path, status in (("HEAD", "/", 200), ("HEAD", "/healthz", 200),
                                     ("GET", "/x", 404), ("HEAD", f"{API}/control/pair", 404),
                                     ("GET", f"{PAGE}/keys", 401), ("GET", "/", 200)):
            client.request(method, path)
            answer = client.getresponse()
            answer.read()
            assert (answer.status, answer.will_close) == (status, False)
    assert board.log.splitlines()[-1].startswith("garth: the board is at")


@pytest.mark.parametrize("is_proxied", [False, True])
def test_strangers_are_limited_by_an_address_that_only_a_proxy_can_tell(start_board, is_proxied):
    board = start_board(*["--url", f"https://{NAME}"] * is_proxied)
    owner = board.enrol()

    def knock(address):
        return Person(board, None).request("POST", "/invitation", {},
                                           {"x-forwarded-for": address})

    def refusals(addresses):
        return (answer for answer in map(knock, addresses) if answer.status != 404)

    assert not list(refusals(["2001:db8::1"] * 55))
    refusal = next(refusals(f"192.0.2.{count}, 2001:db8::{count}" for count in range(200)))
    assert refusal.status == 429 and refusal.headers["retry-after"]
    assert bool(list(refusals(f"192.0.2.{count}" for count in range(40)))) != is_proxied
    assert owner.sessions() == []


def test_wrong_tokens_are_limited_by_address_and_right_ones_still_work(start_board):
    board = start_board("--url", f"https://{NAME}")
    owner = board.enrol()
    used, unused = owner.new_token(), owner.new_token()
    board.kill()
    # So slow a clock that no credit comes back.
    board.start(under=["faketime", "-f", "+0 x0.00001"])

    def status(token, address="192.0.2.1"):
        return board.request("GET", "/metrics", bearer=token,
                             headers={"x-forwarded-for": address}).status

    assert status(used) == 200
    assert [status(f"wrong{count}") for count in range(510)] == [401] * 500 + [429] * 10
    assert (status(used), status(unused), status("wrong", "192.0.2.2")) == (200, 200, 401)


def test_one_account_cannot_use_up_the_board(board):
    owner = board.enrol()
    other = owner.invite("Bob")
    with ExitStack() as pages:
        for _ in range(100):
            pages.enter_context(live(owner))
        owner.request("GET", "/live").expect(429)
        pages.enter_context(live(other))
    upload = head_of("PUT", f"{PAGE}/files/x", f"Origin: {board.url}", f"Cookie: {owner.cookie}",
                     f"Content-Length: {25 * MIB}", "Expect: 100-continue")
    with ExitStack() as uploads:
        assert [uploads.enter_context(dial(board, upload)).recv(12)[9:]
                for _ in range(21)] == [b"100"] * 10 + [b"429"] * 11
        other.upload("large.bin", bytes(13 * MIB))
    wait_until(lambda: status_for(board, upload) == 100, "the room to be given back", PATIENCE)
    board.kill()
    # So slow a clock that no credit comes back.
    board.start(under=["faketime", "-f", "+0 x0.001"])
    assert [owner.request("GET", "/keys").status for _ in range(700)].count(200) in range(600, 700)
    owner.request("GET", "/keys").expect(429)
    other.get("/keys")
