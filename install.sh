#!/bin/sh
# ./install.sh --demo   sets up .venv in this checkout, and runs a few script cards on a sample repository.
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)

if [ "${1-}" != --demo ] || [ $# -ne 1 ]; then
  echo "usage: ./install.sh --demo" >&2
  exit 2
fi

# No cache, so that the demo leaves nothing in the user's home.
PIP_NO_CACHE_DIR=1 "$checkout/.ci/venv" "$checkout/.venv" ""
"$checkout/.venv/bin/meerkat" demo
echo "Try it on a repository of yours: $checkout/.venv/bin/meerkat add \"…\""
