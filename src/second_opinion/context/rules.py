"""What a file's name says about it. Every rule holds at any depth and in any letter case."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from second_opinion.context.files import HEAD_BYTES, is_binary

SECRET = "secret file"
HARNESS = "agent session state"
PRIVATE = "private to so or an agent CLI"
LOCK = "lock file"
EXCLUDED = "excluded"
FILTERED = "git filter"
BINARY = "binary"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HARNESS = _words(".recallstack .specstory .aider.chat.history.md .aider.input.history .aider.llm.history")
_AGENT = _words(
    ".git .claude .codex .gemini .pi .opencode .agents .mcp.json agents.md agents.override.md claude.md "
    "claude.local.md gemini.md opencode.json opencode.jsonc .geminiignore"
)
_SECRET_FOLDERS = _words(".ssh .gnupg")
_SECRET_NAMES = _words(
    ".envrc .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .dockercfg .s3cfg .vault-token "
    ".dev.vars .claude.json id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk credentials.json "
    ".credentials.json oauth_creds.json application_default_credentials.json credentials.toml secrets.json "
    "secrets.yaml secrets.yml secrets.toml kubeconfig terraform.tfvars"
)
_SECRET_ENDINGS = _words("env pem key p8 p12 pfx ppk jks keystore kdbx tfstate")
_SECRET_PATHS = tuple(
    _words(
        "/.aws/credentials /.aws/config /.kube/config /.docker/config.json /.azure/msal_token_cache.json "
        "/.codex/auth.json /.pi/agent/auth.json /.claude/settings.local.json"
    )
)
_ENV_FOLDERS = _words(".env .envs .env.d")
# What editors, merge tools and people add to the name of a copy.
_COPY = re.compile(r"^#|(?:[ ._-](?:bak|backup|old|orig|save|copy|tmp|\(?\d{1,14}\)?)|[~#]){1,4}$")
_TEMPLATES = _words("example sample template dist defaults tmpl tpl schema")
_LOCKS = _words(
    "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock cargo.lock poetry.lock uv.lock "
    "pdm.lock pipfile.lock pylock.toml pixi.lock conda-lock.yml gemfile.lock composer.lock go.sum go.work.sum "
    "mix.lock flake.lock pubspec.lock podfile.lock package.resolved packages.lock.json gradle.lockfile "
    ".terraform.lock.hcl"
)
_BINARY_ENDINGS = _words(
    "png jpg jpeg gif webp avif bmp ico icns tif tiff psd pdf zip gz tgz bz2 xz zst 7z tar jar whl woff woff2 ttf otf "
    "eot mp3 mp4 mov wav ogg webm flac bin dat exe dll so dylib a o class pyc wasm db sqlite parquet npy npz pkl pt "
    "onnx safetensors docx xlsx pptx mo"
)
_SOURCE_ENDINGS = _words(
    "py js mjs cjs jsx ts tsx sh bash zsh ps1 bat rb php pl lua go rs c h cc cpp hpp java kt cs swift sql html css"
)
_CONTROL = bytes(set(range(1, 32)) - set(b"\t\n\r\f\x1b"))


def withheld(path: str) -> str | None:
    """Why no seat may ever see this file, if so."""
    parts = path.lower().split("/")
    name = parts[-1] = _COPY.sub("", parts[-1])
    lower = "/".join(parts)
    if not _HARNESS.isdisjoint(parts):
        return HARNESS
    if parts[:-1] == [".github", "workflows"] and _ending(name) in ("yml", "yaml"):  # `secrets.yml` here is code
        return None
    if name in _SECRET_NAMES or not _SECRET_FOLDERS.isdisjoint(parts) or f"/{lower}".endswith(_SECRET_PATHS):
        return SECRET
    ending = _ending(name)
    is_env = name.startswith((".env.", ".env-", ".env_")) or not _ENV_FOLDERS.isdisjoint(parts)
    if ending in _SECRET_ENDINGS or (is_env and ending not in _SOURCE_ENDINGS):
        is_template = ending != "pem" and not _TEMPLATES.isdisjoint(name.replace("-", ".").split("."))
        return None if is_template else SECRET
    return None


def steers_agents(path: str) -> bool:
    """Whether git or an agent CLI would load this file by itself."""
    return not _AGENT.isdisjoint(path.lower().split("/"))


def is_lock(path: str) -> bool:
    return path.rpartition("/")[2].lower() in _LOCKS


def stays_inside(path: str) -> bool:
    """Patches and crafted git trees can name `..` or an absolute path."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.replace("\\", "/").split("/")) and path[1:3] != ":/"


def has_binary_name(path: str) -> bool:
    return _ending(path.lower()) in _BINARY_ENDINGS


def is_really_text(path: str, data: bytes) -> bool:
    """Whether a file that is marked as binary, by a NUL or an attribute, holds text that wants a review."""
    if _ending(path.lower()) in _SOURCE_ENDINGS or data.startswith(b"#!"):
        return True
    if has_binary_name(path):
        return False
    head = data[:HEAD_BYTES].replace(b"\0", b"")
    odd = len(head) - len(head.translate(None, _CONTROL)) + head.decode(errors="replace").count("\ufffd")
    return not is_binary(data) or data.startswith(b"\0GITCRYPT") or odd * 50 < len(head)


def matches(path: str, patterns: Sequence[str], prefix: str, *, anywhere: bool) -> bool:
    """Whether a pattern names the path or a folder above it, relative to `prefix`, the folder that the user is in.

    With `anywhere`, it may also start at the root, and one with no slash matches at any depth.
    """
    for given in patterns:
        pattern = given.rstrip("/")
        forms = [posixpath.normpath(posixpath.join(prefix, pattern))]
        if anywhere:
            forms += [pattern.lstrip("/"), pattern.removeprefix("**/")]
            if "/" not in pattern and any(fnmatchcase(part, pattern) for part in path.split("/")):
                return True
        for form in {*forms, *(form.replace("**/", "") for form in forms)}:
            if form == "." or f"{path}/".startswith(f"{form}/") or fnmatchcase(f"{path}/", f"{form}/*"):
                return True
    return False


def _ending(path: str) -> str:
    _, dot, ending = path.rpartition(".")
    return ending if dot else ""
