"""The toolchains that are installed in places that a run cannot otherwise see, above all in the user's home."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

MAX_LINKS = 8

# Their programs are reached through shims, which no link leads from.
_IN_HOME = (
    *(".pyenv", ".nvm", ".volta", ".asdf", ".rbenv", ".sdkman", ".rustup", ".cargo/bin", ".cargo/env", ".bun/bin"),
    *(".deno/bin", ".local/lib", ".local/pipx", ".tool-versions", ".python-version", ".nvmrc", ".config/mise"),
    *(f".local/share/{name}" for name in ("mise", "uv/python", "uv/tools", "pipx", "pypoetry", "fnm", "gem")),
    ".local/state/mise",
)
_VARIABLES = (
    *("PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR", "JAVA_HOME", "GOROOT", "RUSTUP_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "PIP_FIND_LINKS"),
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_SIGNS_OF_AN_INSTALLATION = ("lib", "libexec", "versions", "installs", "pyvenv.cfg", "VERSION")
_CREDENTIALS = ("etc/npmrc", "credentials", "credentials.toml", ".condarc", "pip.conf")


def toolchains(env: Mapping[str, str], home: Path, masked: Sequence[Path], programs: Iterable[str] = ()) -> list[Path]:
    """What PATH, the toolchain variables and the ``programs`` lead to, as far as it lies in a ``masked`` place."""
    on_path = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    named = [Path(value) for name in _VARIABLES if os.path.isabs(value := env.get(name, ""))]
    found = [*(home / name for name in _IN_HOME), *named]
    found += [place for folder in on_path for place in _reached_from(folder, _changed_at(folder), home, tuple(masked))]
    found += [_installation_of(place, home) for program in programs for place in _links_from(Path(program))]
    found += [Path(os.path.realpath(place)) for place in found if place.is_symlink()]
    return [place for place in dict.fromkeys(found) if _is_in(place, masked) and place not in masked and place.exists()]


def virtual_environments(checkout: Path) -> list[Path]:
    return [checkout / name for name in (".venv", "venv") if os.path.isfile(checkout / name / "pyvenv.cfg")]


def credentials_in(places: Iterable[Path]) -> list[Path]:
    return [file for place in places for name in _CREDENTIALS if os.path.isfile(file := place / name)]


@lru_cache(maxsize=256)  # a folder such as /usr/bin has thousands of links
def _reached_from(folder: Path, _changed_at: int, home: Path, masked: tuple[Path, ...]) -> list[Path]:
    found, pending = dict.fromkeys([_whole(folder, home)]), [folder]
    for each in pending:
        with suppress(OSError):
            links = [entry.path for entry in os.scandir(each) if entry.is_symlink()]
            for target in (target for link in links for target in _links_from(Path(link)) if _is_in(target, masked)):
                if target.parent != each and (place := _installation_of(target, home)) not in found:
                    found[place] = None
                    pending.append(place / "bin")
    return list(found)


def _links_from(path: Path) -> Iterator[Path]:
    for _ in range(MAX_LINKS):
        yield path
        if not path.is_symlink():
            return
        path = Path(os.path.normpath(Path(os.path.realpath(path.parent), os.readlink(path))))


def _installation_of(program: Path, home: Path) -> Path:
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    return _whole(program.parent, home) if program.parent.name in _PROGRAM_FOLDERS else program


def _whole(folder: Path, home: Path) -> Path:
    """A folder of programs, or all that was installed with it. What holds the user's other files is no installation."""
    prefix = folder.parent
    is_shared = prefix in (home, home / ".local", *home.parents) or os.path.exists(prefix / ".git")
    is_installed = any(os.path.exists(prefix / name) for name in _SIGNS_OF_AN_INSTALLATION)
    return prefix if folder.name in _PROGRAM_FOLDERS and is_installed and not is_shared else folder


def _changed_at(folder: Path) -> int:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


def _is_in(path: Path, places: Sequence[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{place}/" for place in places))
