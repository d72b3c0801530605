#!/bin/sh
# Installs Meerkat as a service. This only finds a Python; ./install.sh --help says the rest.
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
bootstrap=$checkout/supervisor/install/bootstrap.py

for python in python3 python3.14 python3.13 python3.12 python3.11; do
  # Debian's Python comes without ensurepip, and then only uv can fill an environment.
  if "$python" -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    exec "$python" -I -B "$bootstrap" "$@"
  fi
done
if command -v uv >/dev/null 2>&1; then
  MEERKAT_SHELL_PATH=$PATH exec uv run --quiet --no-project --python '>=3.11' python -I -B "$bootstrap" --with-uv "$@"
fi

echo "install.sh: Meerkat needs Python 3.11 or newer with its venv module (on Debian: python3-venv), or uv." >&2
echo "Install one of them, then run this again." >&2
exit 1
