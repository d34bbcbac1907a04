"""Debian's PostgreSQL on loopback, with its data in a scratch folder."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness.waiting import wait_until

# PostgreSQL will not run as root, and other servers would each change to a user of their own.
USER = "tester"
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"] * (os.geteuid() == 0)


def postgres_program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def psql(url: str, statement: str) -> list[list[str]]:
    output = subprocess.run([postgres_program("psql"), "-XAtq", "-F\x1f", "-R\x1e", "-c", statement,
                             url], check=True, stdout=subprocess.PIPE, text=True).stdout
    return [row.split("\x1f") for row in output.removesuffix("\n").split("\x1e")] if output else []


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Postgres:
    """It syncs to the disk only if `is_durable`. Its data goes in a new folder under `parent`."""

    def __init__(self, is_durable: bool = False, parent: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir=parent))
        shutil.chown(self.folder, USER if AS_USER else os.geteuid())
        self.port = free_port()
        self._is_durable = is_durable
        subprocess.run([*AS_USER, postgres_program("initdb"), "--no-sync", "-U", "app",
                        "--auth=trust", "data"], cwd=self.folder, check=True,
                       stdout=subprocess.DEVNULL)
        self.start()

    def start(self) -> None:
        output = self.folder / "output"
        with output.open("w") as log:
            self.process = subprocess.Popen(
                [*AS_USER, postgres_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", "",
                 "-p", str(self.port), f"--fsync={self._is_durable}"],
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def is_ready() -> bool:
            assert self.process.poll() is None, output.read_text()
            return "ready to accept" in output.read_text()
        wait_until(is_ready, "PostgreSQL", 60)

    def stop(self) -> None:
        """As in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, name: str) -> str:
        return f"postgresql://app@127.0.0.1:{self.port}/{name}"

    def new_database(self) -> str:
        name = "board_" + secrets.token_hex(4)
        psql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)
