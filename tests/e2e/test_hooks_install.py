"""`garth hooks` edits the settings of the host's agents, and keeps all else in them."""

import json
import random
import re
import tomllib

import pytest

from harness.host_agent import HostAgent
from sinking import FileSink

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json",
         "gemini-cli": ".gemini/settings.json", "antigravity": ".gemini/config/hooks.json",
         "devin": ".config/devin/config.json"}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify-send 'done' // ]"}]}
STRING = r'"(?:\\.|[^"\\])*"'
COMMENT = r"//[^\r\n]*|/\*.*?\*/"


def save(workspace, name, content):
    path = workspace.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def comments_in(path):
    found = re.findall(f"{STRING}|({COMMENT})", path.read_text("utf-8-sig"), re.DOTALL)
    return [comment.rstrip() for comment in found if comment]


def parsed(path):
    text = re.sub(f"({STRING})|{COMMENT}", r"\1", path.read_text("utf-8-sig"), flags=re.DOTALL)
    return json.loads(re.sub(rf"({STRING})|,(?=\s*[\]}}])", r"\1", text))


def is_ours(group):
    return "garth-helper report" in json.dumps(group)


def without_ours(settings):
    hooks = {event: [group for group in groups if not is_ours(group)]
             for event, groups in settings.get("hooks", {}).items()}
    return {**settings, "hooks": {event: groups for event, groups in hooks.items() if groups}}


def as_someone_saves_it(chance):
    hooks = {event: [THEIRS] * chance.randrange(3)
             for event in chance.sample(["Stop", "PreToolUse", "Setup"], chance.randrange(4))}
    members = [("hooks", hooks), ("model", "opus"), ("env", {"NOTE": 'é "hooks": {/*\\'}),
               ("big", 1e22), ("permissions", {"allow": [], "hooks": None})]
    step, ending = chance.choice(["", "  ", "    ", "\t"]), chance.choice(["\n", "\r\n"])
    commenting, last_comma = chance.choice([0, 0, 0.3]), chance.choice(["", "", ","])

    def gap(depth=None):
        comment = chance.choice([f' // say "{chance.random()}", ]{ending}', " /* }, // */"])
        return (comment * (chance.random() < commenting)
                + (ending + step * depth if step and depth is not None else ""))

    def spell(value, depth):
        if isinstance(value, dict):
            items = [f"{json.dumps(key)}:{gap()} {spell(inner, depth + 1)}"
                     for key, inner in value.items()]
        elif isinstance(value, list):
            items = [spell(inner, depth + 1) for inner in value]
        else:
            return json.dumps(value, ensure_ascii=False)
        inside = ",".join(gap(depth + 1) + item + gap() for item in items)
        inside += last_comma + gap(depth) if items else chance.choice(["", " ", gap(depth)])
        return "{%s}" % inside if isinstance(value, dict) else f"[{inside}]"

    settings = dict(chance.sample(members, chance.randrange(len(members) + 1)))
    return (chance.choice(["", "", "\ufeff"]) + gap() + spell(settings, 0) + gap()
            + chance.choice(["", ending]))


@pytest.fixture
def samples(workspace):
    """Each is one of Claude Code's account folders, so that one command edits them all."""
    chance = random.Random(7)
    paths = [save(workspace, f".claude-{number}/settings.json", as_someone_saves_it(chance))
             for number in range(100)]
    return {path: (path.read_bytes(), parsed(path), comments_in(path)) for path in paths}


def test_install_then_uninstall_restores_the_bytes(workspace, samples):
    workspace.garth("hooks", "install", "claude-code")

    for path, (content, settings, comments) in samples.items():
        assert sum(map(is_ours, parsed(path)["hooks"]["Stop"])) == 1, content
        assert without_ours(parsed(path)) == without_ours(settings), content
        assert comments_in(path) == comments, content
        if b"\r\n" in content:
            assert b"\n" not in path.read_bytes().replace(b"\r\n", b""), content
    assert "changed" not in workspace.garth("hooks", "install", "claude-code").stderr

    workspace.garth("hooks", "uninstall")

    for path, (content, _, _) in samples.items():
        assert path.read_bytes() == content


def test_uninstall_keeps_what_was_changed_since(workspace, samples):
    workspace.garth("hooks", "install", "claude-code")
    for path in samples:
        path.write_bytes(path.read_bytes() + b"\n// since\n")

    workspace.garth("hooks", "uninstall")

    for path, (content, settings, comments) in samples.items():
        assert not is_ours(parsed(path)), content
        assert without_ours(parsed(path)) == without_ours(settings), content
        assert comments_in(path) == [*comments, "// since"], content


def test_a_comment_stays_on_its_line_and_tabs_are_followed(workspace):
    path = save(workspace, FILES["claude-code"], '{\n\t"model": "opus" // the big one\n}\n')
    workspace.garth("hooks", "install", "claude")
    assert path.read_text().startswith(
        '{\n\t"model": "opus", // the big one\n\t"hooks": {\n\t\t"SessionStart": [\n\t\t\t{\n')


@pytest.mark.parametrize("content", [None, b"", b"\xef\xbb\xbf\r\n", b"{}"])
def test_each_agents_file_comes_back_from_nothing(workspace, content):
    paths = [workspace.home / name if content is None else save(workspace, name, content)
             for name in FILES.values()]

    def contents():
        return [path.read_bytes() if path.exists() else None for path in paths]

    workspace.garth("hooks", "install", "--dry-run", *FILES)
    assert contents() == [content] * len(FILES)
    workspace.garth("hooks", "install", *FILES)
    for harness, path in zip(FILES, paths):
        assert f" {harness} " in json.dumps(parsed(path))
    workspace.garth("hooks", "uninstall")
    assert contents() == [content] * len(FILES)
    assert not (workspace.home / ".codex/config.toml").exists()


@pytest.mark.parametrize("config", [
    'model = "gpt" # mine', '\ufeff# mine\r\n[tui]\r\n\ttheme = "dark"\r\n',
    '[hooks.state."/other.json:stop:0:0"]\ntrusted_hash = "sha256:00"\n\n[tui]\n'])
def test_codex_is_made_to_trust_our_hooks_and_no_others(workspace, config):
    hooks = save(workspace, FILES["codex"], json.dumps({"hooks": {"Stop": [THEIRS]}}))
    path = save(workspace, ".codex/config.toml", config)

    workspace.garth("hooks", "install", "codex")

    assert path.read_bytes().startswith(config.encode())
    trusted = tomllib.loads(path.read_text("utf-8-sig"))["hooks"]["state"]
    assert f"{hooks}:stop:1:0" in trusted and f"{hooks}:stop:0:0" not in trusted
    workspace.garth("hooks", "uninstall")
    assert path.read_bytes() == config.encode()


def test_a_link_and_a_mode_are_kept(workspace):
    real = save(workspace, "dotfiles/claude.json", '{"model": "opus"}')
    real.chmod(0o640)
    link = workspace.home / FILES["claude-code"]
    link.parent.mkdir()
    link.symlink_to("../dotfiles/claude.json")

    for verb in ("install", "uninstall"):
        workspace.garth("hooks", verb, "claude-code")
        assert is_ours(parsed(real)) == (verb == "install")
        assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_a_file_that_cannot_be_edited_is_named_and_left(workspace):
    contents = [b'{"model": ', b"[]", "{}".encode("utf-16"), b'{"hooks": []}',
                b'{"hooks": {"Stop": {}}}', b"{}\n{}"]
    paths = [save(workspace, f".claude-{number}/settings.json", content)
             for number, content in enumerate(contents)]

    result = workspace.garth("hooks", "install", "claude-code", check=False)

    assert result.returncode != 0
    assert [path.read_bytes() for path in paths] == contents
    assert all(f"left {path} as it is" in result.stderr for path in paths)
    assert is_ours(parsed(workspace.home / FILES["claude-code"]))


def test_installing_again_replaces_the_hooks_with_ones_that_work(workspace):
    workspace.garth("hooks", "install", "claude-code")
    workspace.env["XDG_STATE_HOME"] = str(workspace.home / "it's $my state")
    workspace.garth("hooks", "install", "claude-code")
    file = FileSink(workspace)

    [group] = parsed(workspace.home / FILES["claude-code"])["hooks"]["PreToolUse"]
    workspace.host("sh", "-c", group["hooks"][0]["command"], stdin=HostAgent(workspace).payload(
        "PreToolUse", tool_name="Bash", tool_use_id="one"))

    assert file.calls_up_to("one") == ["one"]
    workspace.garth("daemon", "stop")
