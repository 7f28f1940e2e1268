"""A real git repository."""

import subprocess


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-b", "main")

    def git(self, *args, check=True):
        settings = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "gc.auto=0",
        ]
        done = subprocess.run(["git", *settings, *args], cwd=self.root, capture_output=True)
        assert not (check and done.returncode), done.stderr.decode()
        return done.stdout.decode(errors="replace")

    def write(self, files):
        """`files` maps paths to text, bytes, or None to delete."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files=None, message="change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD").strip()
