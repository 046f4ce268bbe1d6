#!/usr/bin/env bash
# MiniWoB's pages, which the browser is tested on. Its Python code is not used, so its dependencies are left out.
set -uo pipefail
cd "$(dirname "$0")/../.."
requirement='miniwob==1.1.0'
home=.tools/miniwob

[[ "$(cat "$home/.installed" 2>/dev/null)" == "$requirement" ]] && exit 0
if .venv/bin/pip install --quiet --disable-pip-version-check --no-deps --upgrade --target "$home" "$requirement"; then
    echo "$requirement" >"$home/.installed"
else
    echo "note: could not install $requirement; the tests that need it will say so" >&2
fi
