"""The daemon keeps running, under systemd or by itself, and moves to a newer version."""

import os
import plistlib
import shutil
import signal
import threading
from pathlib import Path

import pytest

from harness.host_agent import HELPER, HostAgent, daemons_of, supervisors_of
from harness.programs import GARTH
from harness.waiting import wait_until
from sinking import PATIENCE, FileSink, calls_in, daemon_pid, sink_row
from surroundings import link

UNIT = ".config/systemd/user/garth.service"


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    staged = path.with_suffix(".new")
    staged.write_text(f"#!/bin/sh\n{text}\n")
    staged.chmod(0o755)
    staged.rename(path)


def installed_in(folder):
    folder.mkdir()
    shutil.copy(HELPER, folder)
    return Path(shutil.copy(GARTH, folder))


@pytest.fixture
def systemd(workspace):
    """Scripts systemctl and loginctl. Returns the file of their calls."""
    calls = workspace.home / "calls"
    for name in ("systemctl", "loginctl"):
        write_script(workspace.home / "bin" / name,
                     f'echo {name} "$@" >>{calls}; [ "$FAILING" != {name} ]')
    workspace.env["PATH"] = f"{workspace.home}/bin:{workspace.env['PATH']}"
    Path(workspace.env["XDG_RUNTIME_DIR"], "systemd/private").mkdir(parents=True)
    return calls


def test_with_no_systemd_it_comes_back_after_a_crash_but_not_after_a_stop(workspace, receiver):
    receiver.connect(workspace)
    assert "supervises itself" in workspace.garth("daemon", "install").stderr
    assert not (workspace.home / UNIT).exists()

    for crash in (signal.SIGKILL, signal.SIGABRT):
        pid = daemon_pid(workspace)
        os.kill(pid, crash)
        wait_until(lambda: daemon_pid(workspace) not in (None, pid), "another daemon", PATIENCE)

    [supervisor] = supervisors_of(workspace)
    workspace.garth("daemon", "stop")
    wait_until(lambda: not Path(f"/proc/{supervisor}").exists(), "its supervisor's end", PATIENCE)
    assert daemons_of(workspace) == []


def test_with_nothing_to_do_it_ends(workspace):
    workspace.garth("daemon", "start")
    wait_until(lambda: not daemons_of(workspace), "the daemon's end", PATIENCE)
    assert workspace.garth_json("daemon", "status")[0]["running"] is False


def test_one_in_the_foreground_takes_over_and_is_the_only_one(workspace):
    file = FileSink(workspace)
    first = workspace.start_garth("daemon")
    wait_until(lambda: daemon_pid(workspace) == first.pid, "it to take over", PATIENCE)

    assert "running already" in workspace.garth("daemon", check=False).stderr
    HostAgent(workspace).call("one")
    assert file.calls_up_to("one") == ["one"]
    first.terminate()
    assert first.wait(PATIENCE) == 0


def test_it_takes_the_variables_of_the_last_set_up_command(workspace, serve, receiver):
    hook = serve("hooks.example.test")
    adding = ["sink", "add", "https://hooks.example.test/in", "--tier", "1"]
    workspace.garth(*adding)
    workspace.garth("sink", "retry", "hooks.example.test", env={"HTTPS_PROXY": receiver.url})
    receiver.origin.server_close()
    HostAgent(workspace).call("one")
    sink_row(workspace, state="failing")
    assert [request.method for request in hook.requests] == ["GET"]

    workspace.garth("sink", "retry", "hooks.example.test")

    sink_row(workspace, state="ok", behind=0)
    assert b'"one"' in hook.requests[-1].body


def test_the_unit_is_installed_with_linger_and_removed(workspace, systemd):
    unit = workspace.home / UNIT
    shown = workspace.garth("daemon", "install", "--dry-run").stdout
    assert not unit.exists() and not systemd.exists()

    workspace.garth("daemon", "install", env={"SOME_TOKEN": "hunter2222"})

    assert unit.read_text().strip() in shown and "hunter2222" not in unit.read_text()
    assert f'ExecStart="{GARTH}" "daemon"\n' in unit.read_text()
    assert systemd.read_text().splitlines() == [
        "systemctl --user daemon-reload", "systemctl --user enable garth.service",
        "systemctl --user restart garth.service", "loginctl --no-ask-password enable-linger"]
    assert all(f"# run {call}" in shown for call in systemd.read_text().splitlines())

    systemd.unlink()
    workspace.garth("daemon", "uninstall", "--dry-run")
    assert unit.exists()
    workspace.garth("daemon", "uninstall")
    assert not unit.exists()
    assert systemd.read_text().splitlines() == [
        "systemctl --user disable --now garth.service", "systemctl --user daemon-reload"]


def test_a_failure_of_systemd_is_told(workspace, systemd):
    assert "sudo loginctl enable-linger" in workspace.garth(
        "daemon", "install", env={"FAILING": "loginctl"}).stderr
    failed = workspace.garth("daemon", "install", env={"FAILING": "systemctl"}, check=False)
    assert failed.returncode != 0 and "daemon-reload failed" in failed.stderr


def test_systemd_reads_odd_paths_and_values_as_they_are(workspace, systemd):
    garth = installed_in(workspace.home / "my 100%h $HOME; é")
    odd = '/a "b" \\n %h $HOME\nExecStartPre=/missing'

    workspace.host(garth, "daemon", "install", env={"CODEX_HOME": odd})

    unit = workspace.home / UNIT
    assert r'"CODEX_HOME=/a \"b\" \\n %%h $HOME\x0aExecStartPre=/missing"' in unit.read_text()
    refused = workspace.host(installed_in(workspace.home / "it's"), "daemon", "install",
                             check=False)
    assert refused.returncode != 0 and "a quote" in refused.stderr
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    verify = ["systemd-analyze", "--user", "verify", "--man=no", unit]
    assert "garth.service" not in workspace.host(*verify).stderr
    garth.unlink()
    assert str(garth) in workspace.host(*verify, check=False).stderr


def test_the_launchd_file_has_each_word_as_it_is(workspace):
    garth = installed_in(workspace.home / "a <b> & 'c'")
    write_script(workspace.home / "bin/launchctl", 'echo "$@" >>"$HOME/calls"')
    env = {"PATH": f"{workspace.home}/bin", "CODEX_HOME": "/x</string>\r\n"}
    file = workspace.home / "Library/LaunchAgents/garth.plist"

    workspace.host(garth, "daemon", "install", "--launchd", env=env)
    job = plistlib.loads(file.read_bytes())
    workspace.host(garth, "daemon", "uninstall", "--launchd", env=env)

    assert job["ProgramArguments"] == [str(garth), "daemon"]
    assert env.items() <= job["EnvironmentVariables"].items()
    assert (job["RunAtLoad"], job["KeepAlive"]) == (True, {"SuccessfulExit": False})
    assert not file.exists()
    assert (workspace.home / "calls").read_text().splitlines() == [
        f"bootstrap gui/{os.getuid()} {file}", f"bootout gui/{os.getuid()}/garth"]


def test_it_restarts_onto_a_newer_version_once_it_is_idle(workspace, receiver):
    garth = installed_in(workspace.home / "installed")
    daemon = workspace.start(garth, "daemon")
    wait_until(lambda: daemon_pid(workspace) == daemon.pid, "the daemon", PATIENCE)
    receiver.add_as_sink(workspace)
    file = FileSink(workspace)
    asked = workspace.home / "asked"

    def install(version):
        write_script(garth, f'[ "$1" = --version ] || exec {GARTH} "$@"\n'
                            f"echo {version} >>{asked}; echo garth {version}")

    def has_restarted():
        return os.readlink(f"/proc/{daemon.pid}/exe") == str(GARTH)

    install("0.0.9")
    wait_until(asked.exists, "the older one to be asked its version", PATIENCE)
    released = threading.Event()
    receiver.script("events", lambda request: released.wait() and receiver.serve(request))
    agent = HostAgent(workspace)
    agent.call("one")
    receiver.wait(lambda: receiver.requests("events"), "a batch to be under way")
    install("10.0.0")
    # The daemon looks for agents that have died and for a newer version in the same round.
    dying = HostAgent(workspace)
    workspace.host("timeout", "60", *dying.hook("UserPromptSubmit"),
                   stdin=dying.payload("UserPromptSubmit", prompt="Hello"))
    wait_until(lambda: "session.ended" in file.path.read_text(), "such a round", PATIENCE)
    assert not has_restarted()

    released.set()

    wait_until(has_restarted, "the restart", PATIENCE)
    agent.call("two")
    receiver.await_event("tool.started", call_id="two")
    assert (calls_in(receiver.events), receiver.duplicates) == (["one", "two"], 0)
    assert daemon_pid(workspace) == daemon.pid


def newer_garth(path):
    """Notes beside itself that it was asked its version."""
    write_script(path, f'[ "$1" = --version ] || exec {GARTH} "$@"\n'
                       f"touch {path}.asked; echo garth 10.0.0")
    return path


def test_it_follows_a_link_that_an_upgrade_swaps(workspace, receiver):
    receiver.connect(workspace)
    garth = link(workspace.home / "bin/garth", installed_in(workspace.home / "old"))
    assert f'ExecStart="{garth}"' in workspace.host(garth, "daemon", "install", "--dry-run").stdout
    workspace.host(garth, "daemon", "start")
    program = Path(f"/proc/{daemon_pid(workspace)}/exe")
    assert program.readlink() == workspace.home / "old/garth"

    link(workspace.home / "bin/next", newer_garth(workspace.home / "new/garth")).rename(garth)

    wait_until(lambda: program.readlink() == GARTH, "the restart", PATIENCE)


def test_it_runs_no_upgrade_that_a_box_could_have_written(workspace):
    file = FileSink(workspace)
    workspace.run("true")
    garth = installed_in(workspace.checkout / "build")
    daemon = workspace.start(garth, "daemon")
    wait_until(lambda: daemon_pid(workspace) == daemon.pid, "the daemon", PATIENCE)

    newer_garth(garth)

    # The round that finds an agent dead also looks for a newer version.
    dying = HostAgent(workspace)
    workspace.host("timeout", "60", *dying.hook("UserPromptSubmit"),
                   stdin=dying.payload("UserPromptSubmit", prompt="Hello"))
    wait_until(lambda: "session.ended" in file.path.read_text(), "such a round", PATIENCE)
    assert not garth.with_suffix(".asked").exists()
