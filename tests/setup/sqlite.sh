#!/usr/bin/env bash
# The reference MCP server for SQLite. It needs version 1 of the `mcp` SDK, so it gets its own environment.
set -uo pipefail
cd "$(dirname "$0")/../.."
pins=(mcp-server-sqlite==2025.4.25 mcp==1.30.0)
home=.tools/mcp-sqlite

[[ "$(cat "$home/.pins" 2>/dev/null)" == "${pins[*]}" ]] && exit 0
if .venv/bin/python -m venv "$home" && "$home/bin/pip" install --quiet --disable-pip-version-check "${pins[@]}"; then
    echo "${pins[*]}" >"$home/.pins"
else
    echo "note: could not install ${pins[*]}; the tests that need it will say so" >&2
fi
