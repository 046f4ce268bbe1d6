#!/usr/bin/env bash
# mini-swe-agent, without the model clients that it pins. The tests put this folder on their own Python's path.
set -uo pipefail
cd "$(dirname "$0")/../.."
requirements=(mini-swe-agent==2.4.6 python-dotenv platformdirs)
home=.tools/mini-swe-agent

[[ "$(cat "$home/.installed" 2>/dev/null)" == "${requirements[*]}" ]] && exit 0
if .venv/bin/python -m pip install --quiet --no-deps --no-compile --upgrade --target "$home" "${requirements[@]}"; then
    echo "${requirements[*]}" >"$home/.installed"
else
    echo "note: could not install mini-swe-agent; its test will not run" >&2
fi
