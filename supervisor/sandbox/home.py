"""The stand-in for the user's home: package caches that stay warm, and package settings without their credentials."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from supervisor.foundation.secrecy import without_logins
from supervisor.sandbox.mounts import Mount, read, write

# Each cache's name among the project's, and where a tool looks for it: under a variable's folder, or else its default.
_CACHES = {
    "cache": ("XDG_CACHE_HOME", ".cache", ""),
    "npm": ("", ".npm", ""),
    "pnpm": ("XDG_DATA_HOME", ".local/share", "pnpm/store"),
    "yarn": ("", ".yarn/berry/cache", ""),
    "bun": ("", ".bun/install/cache", ""),
    "uv-python": ("XDG_DATA_HOME", ".local/share", "uv/python"),
    "uv-tools": ("XDG_DATA_HOME", ".local/share", "uv/tools"),
    "pipenv": ("XDG_DATA_HOME", ".local/share", "virtualenvs"),
    "cargo-registry": ("CARGO_HOME", ".cargo", "registry"),
    "cargo-git": ("CARGO_HOME", ".cargo", "git"),
    "go": ("GOPATH", "go", "pkg"),
    "go-modules": ("GOMODCACHE", "", ""),
    "go-build": ("GOCACHE", "", ""),
    "maven": ("", ".m2/repository", ""),
    "gradle": ("", ".gradle/caches", ""),
    "gradle-wrapper": ("", ".gradle/wrapper", ""),
    "nuget": ("", ".nuget/packages", ""),
}
# Each mount slows every start, so these are left out where the user has neither the program nor the cache.
_ONLY_WITH = {
    **dict.fromkeys(("cargo-registry", "cargo-git"), "cargo"),
    **dict.fromkeys(("maven", "gradle", "gradle-wrapper"), "java"),
    "go": "go",
    "nuget": "dotnet",
}
_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
    *(".cargo/config.toml", ".config/go/env"),
)
_CREDENTIAL_LINE = re.compile(r"^[^=:\n]*(//[^=\n]*)?(_auth|token|password|secret|authident).*\n?", re.I | re.MULTILINE)


def caches(env: Mapping[str, str], home: Path, projects: Path) -> Iterator[Mount]:
    programs = env.get("PATH", os.defpath) + (f":{java}/bin" if (java := env.get("JAVA_HOME")) else "")
    for name, (variable, default, inner) in _CACHES.items():
        given = env.get(variable, "").partition(":")[0]
        if not (given.startswith("/") or default):
            continue
        path = Path(given, inner) if given.startswith("/") else Path(home, default, inner)
        if name not in _ONLY_WITH or os.path.exists(path) or shutil.which(_ONLY_WITH[name], path=programs):
            (projects / name).mkdir(parents=True, exist_ok=True)
            yield write(path, projects / name)


def package_settings(env: Mapping[str, str], home: Path, folder: Path) -> Iterator[Mount]:
    """A mirror's address is kept, and its token is not. The copies are written to ``folder``."""
    named = [Path(path)] if (path := env.get("PIP_CONFIG_FILE", "")).startswith("/") else []
    for number, file in enumerate(filter(os.path.isfile, (*(home / name for name in _SETTINGS), *named))):
        with suppress(OSError):
            text = file.read_text(encoding="utf-8", errors="replace")
            (folder / f"settings-{number}").write_text(without_logins(_CREDENTIAL_LINE.sub("", text)), encoding="utf-8")
            yield read(file, folder / f"settings-{number}")
