"""What `process`, `scratch` and `system` promise on every system, with real processes and files."""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.processes import until

from second_opinion import process
from second_opinion.cancel import Cancel
from second_opinion.history import lock
from second_opinion.scratch import scratch_folder
from second_opinion.system import console, disk, programs

windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has this")
PYTHON = [sys.executable, "-c"]
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
# The form in which npm writes them, cut down to the lines that say what is started.
NODE_SHIM = 'SET dp0=%~dp0\r\nSET "_prog=node"\r\nendLocal & "%_prog%"  "%dp0%\\lib\\cli.js" %*\r\n'
NATIVE_SHIM = 'SET dp0=%~dp0\r\n"%dp0%\\lib\\tool.exe"   %*\r\n'


class Family:
    """A program that leaves a helper behind. The helper's connection to us ends when the helper does."""

    def __init__(self, server):
        self.server = server
        helper = f"import socket; s = socket.create_connection({server.getsockname()}); print(flush=True); s.recv(1)"
        self.start = "import subprocess as s, sys, time\n"
        self.start += (
            f"s.Popen([sys.executable, '-c', {helper!r}], stdout=s.PIPE).stdout.readline()\n"
        )
        self.start += "print(flush=True)\n"

    def has_ended(self):
        with self.server.accept()[0] as connection:
            connection.settimeout(60)
            try:
                return connection.recv(1) == b""
            except ConnectionResetError:
                return True


@pytest.fixture
def family():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield Family(server)


def kill_when_it_prints(code, *args):
    with subprocess.Popen(
        [*PYTHON, code, *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as caller:
        line = caller.stdout.readline()
        caller.kill()
    assert line
    return line.decode().strip()


def test_bytes_pass_unchanged():
    data = bytes(range(256)) * 2000
    done = process.run(
        [*PYTHON, "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); exit(3)"],
        stdin=data,
    )
    assert (done.code, done.stdout) == (3, data)


def test_a_helper_ends_with_its_program(family):
    assert process.run([*PYTHON, family.start]).ok
    assert family.has_ended()


def test_a_helper_ends_on_cancelling(family):
    cancel = Cancel()
    done = process.run(
        [*PYTHON, family.start + "time.sleep(600)"],
        cancel=cancel,
        on_output=lambda _: cancel.fire(),
    )
    assert done.stopped == "cancelled"
    assert family.has_ended()


def test_a_helper_ends_when_we_are_killed(family):
    code = "import os, sys; from second_opinion.process import run\n"
    code += "run([sys.executable, '-c', sys.argv[1]], guard=True, on_output=lambda chunk: os.write(1, chunk))"
    kill_when_it_prints(code, family.start + "time.sleep(600)")
    assert family.has_ended()


def test_a_scratch_folder_goes_when_we_are_killed():
    code = "from second_opinion.scratch import scratch_folder\n"
    code += "with scratch_folder() as folder: (folder / 'copy').touch(0o400); print(folder, flush=True); input()"
    folder = Path(kill_when_it_prints(code))
    assert folder.name.startswith("so-")
    until(lambda: not folder.exists())


def test_a_scratch_folder_goes_with_long_paths_and_read_only_files():
    with scratch_folder() as folder:
        deep = Path(disk.long_path(folder.joinpath(*["x" * 60] * 5)))
        deep.mkdir(parents=True)
        (deep / "kept").write_text("text")
        (deep / "kept").chmod(0o400)
    assert not folder.exists()


@pytest.mark.parametrize("path", [".", "", "bin"])
def test_a_program_is_found_only_by_an_absolute_entry(tmp_path, path):
    (tmp_path / "bin").mkdir()
    for place in ("planted", "planted.exe", "bin/planted", "bin/planted.exe"):
        shutil.copy(sys.executable, place)
    with pytest.raises(FileNotFoundError):
        process.run(["planted"], env={"PATH": path})
    assert process.run(["planted"], env={"PATH": path}, guard=True).never_started
    assert (
        Path(programs.find_program("planted", {"PATH": str(tmp_path / "bin")})).parent
        == tmp_path / "bin"
    )


@windows
def test_npm_shims_are_started_without_cmd(tmp_path):
    words = ["%PATH%", 'a"&b', "two\nlines"]
    (tmp_path / "lib").mkdir()
    for name, text in {
        "script.cmd": NODE_SHIM,
        "native.cmd": NATIVE_SHIM,
        "node.exe": "",
        "lib/tool.exe": "",
    }.items():
        (tmp_path / name).write_bytes(text.encode())
    env = {"PATH": str(tmp_path)}
    node = [str(tmp_path / "node.exe"), str(tmp_path / "lib/cli.js")]
    assert programs.command_line(["script", *words], env) == [*node, *words]
    assert programs.command_line(["native", *words], env) == [
        str(tmp_path / "lib/tool.exe"),
        *words,
    ]
    (tmp_path / "script.cmd").write_bytes(f"SET KEY=mine\r\n{NODE_SHIM}".encode())
    assert "cmd.exe" in programs.command_line(["script"], env)


@windows
def test_a_batch_file_gets_its_arguments_as_text(tmp_path):
    wrapper = tmp_path / "my tools (x86)/wrapper.cmd"
    wrapper.parent.mkdir()
    wrapper.write_text(f'@"{sys.executable}" "{tmp_path}\\echo.py" %*\n')
    (tmp_path / "echo.py").write_text(ECHO)
    pick = random.Random(1)
    words = ["", "a b", "a&echo b", '"&echo b', '{"a": "b"}', "end\\", "a b\\"]
    words += ["".join(pick.choices('ab "\\&|<>^(),;=', k=6)) for _ in range(40)]
    done = process.run(["wrapper", *words], env=os.environ | {"PATH": str(wrapper.parent)})
    assert json.loads(done.stdout) == words, done.stderr
    for word in ("%PATH%", "two\nlines"):
        with pytest.raises(OSError, match="cannot safely take"):
            process.run([wrapper, word])


def test_a_script_is_for_the_shell():
    done = process.run(process.Script(f'"{sys.executable}" -c "{ECHO}" "a b" && exit 3'))
    assert (done.code, json.loads(done.stdout)) == (3, ["a b"])


def test_a_stamp_is_the_same_by_path_and_by_descriptor_until_a_write():
    path = Path("gradlew.bat")
    path.write_text("one")
    with path.open() as file:
        before = disk.stamp(os.fstat(file.fileno()))
    assert disk.stamp(os.lstat(path)) == before
    path.write_text("other")
    assert disk.stamp(os.lstat(path)) != before


def test_names_that_only_windows_cannot_have():
    for name in (
        "nul",
        "src/Aux.c",
        "con/x",
        "COM1.tar.gz",
        "a:b",
        "a\\b",
        "what?",
        "dot./x",
        "space ",
    ):
        assert disk.can_name(name) == (sys.platform != "win32"), name
    assert all(
        map(disk.can_name, ("console.py", "src/null", "a.aux", "com10", ".git x/a b", "日本語.md"))
    )


def test_a_path_outside_a_folder_starts_with_two_dots_even_on_another_drive(tmp_path):
    assert disk.relative(tmp_path / "a" / "b", tmp_path) == "a/b"
    assert disk.relative(tmp_path, tmp_path / "a") == ".."
    assert disk.relative("Q:/a" if sys.platform == "win32" else "/a", tmp_path).startswith("../")


def test_a_lock_is_seen_until_it_is_closed_and_readers_do_not_hold_it(tmp_path):
    path = tmp_path / "lock"
    descriptor = lock.hold(path)
    assert lock.is_held(path)
    os.close(descriptor)
    with path.open("rb") as reader:
        disk.lock(reader.fileno(), shared=True)
        assert not lock.is_held(path)


@pytest.mark.parametrize("private", [True, False])
def test_a_file_is_written_whole_or_not_at_all(tmp_path, private):
    path = tmp_path / "folder/file"
    path.parent.mkdir()
    for data in (b"old", b"new\n\x1a"):
        disk.write_whole(path, data, private=private)
    with pytest.raises(TypeError):
        disk.write_whole(path, "not bytes", private=private)
    assert path.read_bytes() == b"new\n\x1a" and os.listdir(path.parent) == ["file"]


def test_appending_keeps_what_was_there_and_changes_no_byte(tmp_path):
    disk.append_private(tmp_path / "log", b"one\n")
    disk.append_private(tmp_path / "log", b"two\n")
    assert (tmp_path / "log").read_bytes() == b"one\ntwo\n"


def test_a_private_file_is_for_its_user_alone(tmp_path):
    path = tmp_path / "private"
    disk.write_whole(path, b"", private=True)
    if sys.platform != "win32":
        assert path.stat().st_mode & 0o777 == 0o600
        return
    import win32api
    import win32security as security

    token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
    user = security.ConvertSidToStringSid(
        security.GetTokenInformation(token, security.TokenUser)[0]
    )
    rules = security.GetFileSecurity(
        str(path), security.DACL_SECURITY_INFORMATION
    ).GetSecurityDescriptorDacl()
    allowed = {
        security.ConvertSidToStringSid(rules.GetAce(index)[-1])
        for index in range(rules.GetAceCount())
    }
    assert allowed == {user, "S-1-5-18"}  # the second is the system


def test_the_null_device_is_no_terminal():
    with open(os.devnull) as nowhere:
        assert not console.is_terminal(nowhere.fileno())
