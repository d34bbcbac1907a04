"""Real servers from Debian's packages, each on loopback and in a scratch folder of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness.hosts import resolving
from harness.postgres import AS_USER, USER, postgres_program
from harness.waiting import wait_until


class Daemon(ExitStack):
    def __init__(self, address):
        super().__init__()
        self.address = address
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        shutil.chown(self.folder, USER if AS_USER else os.geteuid())

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        shutil.chown(path, self.folder.stat().st_uid)
        return path

    def present(self, identity, name="server"):
        """One file with the certificate and its key."""
        return self.write(f"{name}.pem",
                          identity.certificate.read_text() + identity.key.read_text())

    def be_named(self, *hosts):
        self.enter_context(resolving(" ".join(hosts), self.address))

    def prepare(self, *command):
        subprocess.run([*AS_USER, *command], cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self, *command, ports):
        output = self.folder / "output"
        with output.open("w") as log:
            process = self.enter_context(subprocess.Popen(
                [*AS_USER, *command], cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log))
        self.callback(process.terminate)

        def listens():
            assert process.poll() is None, output.read_text()
            return all(self._accepts(port) for port in ports)
        wait_until(listens, f"{command[0]} to listen", timeout=30)

    def _accepts(self, port):
        with socket.socket() as probe:
            return probe.connect_ex((self.address, port)) == 0


def start_nginx(daemon, identity):
    """HTTP/2 or HTTP/1.1 on port 443, and only HTTP/2 on port 80. A PUT goes into files/."""
    spools = "".join(f"{kind}_temp_path spool;"
                     for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    pem = daemon.present(identity)
    config = daemon.write("nginx.conf", f"""
        daemon off; master_process off; error_log stderr; pid nginx.pid;
        events {{}}
        http {{
          {spools}
          log_format seen '$request $http_authorization';
          access_log seen.log seen;
          server {{
            listen {daemon.address}:443 ssl http2;
            listen {daemon.address}:80 http2;
            ssl_certificate {pem};
            ssl_certificate_key {pem};
            root .;
            location /files/ {{ dav_methods PUT; create_full_put_path on; client_max_body_size 0; }}
            location /protocol {{ return 200 $server_protocol; }}
            location /cookie {{ return 200 $http_cookie; }}
            location /brief {{ keepalive_requests 3; return 200 ok; }}
            location /echo {{
              add_header X-Head $http_authorization;
              add_trailer X-Tail $http_authorization;
              return 200 "<$http_authorization>";
            }}
          }}
        }}""")
    daemon.start("nginx", "-p", daemon.folder, "-e", "stderr", "-c", config, ports=[443, 80])


def start_sshd(daemon, public_key, ports):
    """Lets `public_key` in as USER, and returns the host's public key."""
    daemon.prepare("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "host_key")
    config = daemon.write("sshd_config", "\n".join([
        *(f"ListenAddress {daemon.address}:{port}" for port in ports),
        f"HostKey {daemon.folder}/host_key",
        f"AuthorizedKeysFile {daemon.write('authorized_keys', public_key)}",
        "StrictModes no", "PidFile none"]))
    daemon.start("/usr/sbin/sshd", "-D", "-e", "-f", config, ports=ports)
    return (daemon.folder / "host_key.pub").read_text()


def start_postgres(daemon, identity, password):
    pem = daemon.present(identity)
    daemon.prepare(postgres_program("initdb"), "--no-sync", "-U", "app", "--auth=scram-sha-256",
                   f"--pwfile={daemon.write('password', password)}", "data")
    daemon.start(postgres_program("postgres"), "-D", "data", "-F", "-h", daemon.address, "-k", "",
                 "--ssl=on", f"--ssl_cert_file={pem}", f"--ssl_key_file={pem}", ports=[5432])
    wait_until(lambda: "ready to accept" in (daemon.folder / "output").read_text(), "PostgreSQL")
