"""The checkout in a box: its files, its repository, and folders that may not be one."""

from pathlib import Path

import pytest

from surroundings import link, readable, refusal, writable, write

TOKEN = "made-up-token"


def add_submodule(workspace):
    library = workspace.new_checkout("library")
    workspace.host("git", "-c", "protocol.file.allow=always", "submodule", "add", library, "lib/a")
    workspace.commit(workspace.checkout)
    return workspace.checkout / "lib/a"


def add_worktree(workspace):
    workspace.host("git", "worktree", "add", "../linked")
    return workspace.home / "linked"


def assert_config_stays_in_box(workspace, folder):
    inside = workspace.sh("git config box.wrote this && git config --list", cwd=folder)
    assert "box.wrote" in inside.stdout
    assert "box.wrote" not in workspace.host("git", "config", "--list", cwd=folder).stdout


def test_the_checkout_is_writable_at_its_own_path(workspace):
    result = workspace.sh("pwd; echo made > new; rm README.md; git status --short")

    assert result.stdout == f"{workspace.checkout}\n D README.md\n?? new\n"
    assert (workspace.checkout / "new").read_text() == "made\n"
    assert not (workspace.checkout / "README.md").exists()


def test_a_command_starts_in_the_callers_folder_and_sees_the_whole_checkout(workspace):
    folder = write(workspace.checkout / "src/deep/file").parent

    result = workspace.sh("pwd; cat ../../README.md", cwd=folder)

    assert result.stdout == f"{folder}\nA scratch project.\n"


def test_a_folder_without_git_is_a_checkout_too(workspace):
    folder = write(workspace.home / "plain/file", "text").parent

    workspace.run("cp", "file", "copy", cwd=folder)

    assert (folder / "copy").read_text() == "text"


def test_what_the_box_writes_in_git_stays_its_own_and_the_folder_cannot_be_moved(workspace):
    config = (workspace.checkout / ".git/config").read_text()

    workspace.sh("git config box.wrote this && touch .git/hooks/pre-commit .git/new new")

    assert workspace.run("git", "config", "box.wrote").stdout == "this\n"
    assert (workspace.checkout / ".git/config").read_text() == config
    assert not any((workspace.checkout / ".git" / name).exists()
                   for name in ("hooks/pre-commit", "new"))
    assert workspace.sh("mv new moved && ! mv .git aside").returncode == 0
    assert (workspace.checkout / ".git/HEAD").exists()


def test_a_commit_on_the_host_shows_in_a_running_box(workspace):
    workspace.garth("up")

    workspace.host("git", "commit", "--allow-empty", "--message=Later")

    assert workspace.run("git", "log", "-1", "--format=%s").stdout == "Later\n"


def test_a_linked_worktree_has_its_history_but_not_the_main_checkout(workspace):
    linked = add_worktree(workspace)
    main = workspace.checkout

    assert workspace.run("git", "log", "--format=%s", cwd=linked).stdout == "Add files\n"
    assert readable(workspace, linked / "README.md", main / "README.md", cwd=linked) == [
        linked / "README.md"]
    assert writable(workspace, "new", ".git", cwd=linked) == [Path("new")]
    assert_config_stays_in_box(workspace, linked)


def test_a_submodule_is_a_checkout_of_its_own(workspace):
    submodule = add_submodule(workspace)
    parent = workspace.checkout

    assert workspace.run("git", "log", "--format=%s", cwd=submodule).stdout == "Add files\n"
    assert readable(workspace, "README.md", parent / "README.md", parent / ".git/config",
                    cwd=submodule) == [Path("README.md")]
    assert writable(workspace, "new", ".git", cwd=submodule) == [Path("new")]
    assert_config_stays_in_box(workspace, submodule)


def test_a_git_file_cannot_bring_another_repository_into_the_box(workspace):
    folder = write(workspace.home / "plain/.git", f"gitdir: {workspace.checkout}/.git\n").parent

    assert readable(workspace, ".git", workspace.checkout / ".git/HEAD", cwd=folder) == [
        Path(".git")]


def test_a_pipe_in_a_planted_repository_is_named_and_not_waited_for(workspace):
    folder = write(workspace.home / "plain/notes", "").parent
    workspace.host("sh", "-c", "mkdir g; touch g/HEAD; mkfifo g/config; echo 'gitdir: g' > .git",
                   cwd=folder)

    assert "g/config is a pipe" in refusal(workspace.garth("run", "true", cwd=folder, check=False))
    (folder / "g/config").unlink()
    workspace.run("true", cwd=folder)


@pytest.mark.parametrize("add", [add_submodule, add_worktree])
def test_credentials_are_covered_in_submodules_and_worktrees(workspace, add):
    folder = add(workspace)
    workspace.host("git", "remote", "add", "fork", f"https://{TOKEN}@git.example.test/a",
                   cwd=folder)

    for start in (folder, workspace.checkout):
        seen = workspace.sh("grep -rhs git.example.test ~/project/.git", cwd=start).stdout
        assert seen.split() == ["url", "=", "https://git.example.test/a"]


def test_a_git_that_is_a_link_is_refused(workspace):
    workspace.run("true")
    (workspace.checkout / ".git").rename(workspace.home / "repository")
    link(workspace.checkout / ".git", workspace.home / "repository")

    assert ".git is a link" in refusal(workspace.run("echo", "ran", check=False))


@pytest.mark.parametrize("folder, reason", [
    (".", "is your home folder"), ("..", "holds your home folder"), ("/", "holds your home folder"),
    (".local", "holds garth's state"), (".local/state/garth/projects", "lies in garth's state"),
    (".config", "holds garth's config"), (".ssh", "holds your keys"), ("/tmp", "is shared"),
    ("/etc", "part of the system")])
def test_a_folder_that_would_expose_too_much_is_no_checkout(workspace, folder, reason):
    workspace.run("true")
    (workspace.home / folder).mkdir(exist_ok=True)

    assert reason in refusal(workspace.run("echo", "ran", cwd=workspace.home / folder, check=False))


def test_a_checkout_that_would_hold_garths_state_is_refused_and_left_alone(workspace):
    state = link(workspace.home / "state", workspace.checkout)

    result = workspace.run("echo", "ran", env={"XDG_STATE_HOME": str(state)}, check=False)

    assert "holds garth's state" in refusal(result)
    assert not (workspace.checkout / "garth").exists()
    workspace.run("true", env={"XDG_STATE_HOME": str(workspace.home / "elsewhere")})


def test_a_repository_of_dotfiles_does_not_make_the_home_a_checkout(workspace):
    workspace.host("git", "init", cwd=workspace.home)
    notes = write(workspace.home / "notes/today", "text")

    assert readable(workspace, notes, workspace.home / ".gitconfig", cwd=notes.parent) == [notes]


@pytest.mark.parametrize("name", ["my prøject 日本", "a:b,c=d\\e'\"", "line\nbreak", "x" * 200],
                         ids=["non-ascii", "punctuation", "newline", "long"])
def test_a_checkout_may_have_any_name(workspace, name):
    checkout = workspace.new_checkout(name)
    workspace.garth("up", cwd=checkout)

    result = workspace.sh("touch made && git rev-parse --show-toplevel", cwd=checkout)

    assert (result.stdout, result.stderr) == (f"{checkout}\n", "")
    assert [box["checkout"] for box in workspace.garth_json("ls")] == [str(checkout)]


def test_a_checkout_reached_through_a_link_has_the_same_box(workspace):
    shortcut = link(workspace.home / "shortcut", workspace.checkout)
    workspace.garth("up")
    workspace.sh("echo same > /tmp/mark")

    result = workspace.sh("cat /tmp/mark; pwd", cwd=shortcut, env={"PWD": str(shortcut)})

    assert result.stdout == f"same\n{workspace.checkout}\n"
