#!/usr/bin/env bash
# Real MCP servers, the conformance suite and both majors of the official Python SDK, under .tools/.
set -uo pipefail
cd "$(dirname "$0")/../.."
python=.venv/bin/python
[[ -x $python ]] || python=python3

# install NAME HOW PINS...: the stamp holds the pins, so a changed pin installs again.
install() {
    local folder=.tools/$1 how=$2
    shift 2
    [[ -f $folder/.pins && $(<"$folder/.pins") == "$*" ]] && return
    echo "Installing $* in $folder" >&2
    if "$how" "$folder" "$@"; then
        echo "$*" >"$folder/.pins"
    else
        echo "Could not install $*; the tests that need it will say so." >&2
    fi
}

from_npm() {
    command -v npm >/dev/null && mkdir -p "$1" &&
        npm install --silent --no-audit --no-fund --no-package-lock --ignore-scripts --prefix "$1" "${@:2}"
}

from_pypi() {
    "$python" -m venv "$1" && "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# Later releases of the conformance suite need Node 22.
install mcp-npm from_npm \
    @modelcontextprotocol/server-everything@2026.8.31 \
    @modelcontextprotocol/server-memory@2026.8.31 \
    @modelcontextprotocol/server-filesystem@2026.8.31 \
    @modelcontextprotocol/conformance@0.1.13 &
install mcp-sdk1 from_pypi mcp==1.30.0 &
install mcp-sdk2 from_pypi mcp==2.4.1 &
install mcp-git from_pypi mcp-server-git==2026.10.19 &
wait
