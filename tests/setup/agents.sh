#!/usr/bin/env bash
# The agent framework that examples/ uses. It pins `mcp` and `openai` its own way, so it gets its own environment.
set -uo pipefail
cd "$(dirname "$0")/../.."
requirement='openai-agents==0.28.0'
home=.tools/openai-agents

[[ "$(cat "$home/.installed" 2>/dev/null)" == "$requirement" ]] && exit 0
if .venv/bin/python -m venv --clear "$home" && "$home/bin/pip" install --quiet "$requirement"; then
    echo "$requirement" >"$home/.installed"
else
    echo "note: could not install $requirement; the test of the example will not run" >&2
fi
