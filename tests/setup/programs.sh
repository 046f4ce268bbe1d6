#!/usr/bin/env bash
# The real servers, clients, frameworks and pages that the tests run, each in a folder of its own under .tools/.
set -uo pipefail
cd "$(dirname "$0")/../.."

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

# Just this package: Gitea needs nothing but the system's git.
from_conda_forge() {
    command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --no-deps --prefix "$PWD/$1" --channel conda-forge "${@:2}"
}

# These pin `mcp` and `openai` each in their own way, so each gets an environment.
with_environment() {
    .venv/bin/python -m venv --clear --without-pip "$1" &&
        .venv/bin/pip --python "$1" install --quiet --disable-pip-version-check --no-compile "${@:2}"
}

# Just these packages: MiniWoB for its pages, and mini-swe-agent without the model clients that it pins.
files_only() {
    .venv/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps --upgrade --target "$@"
}

# Harbor needs Python 3.12. Its loader of tasks works without the model and cloud clients that it depends on.
harbor_loader() {
    command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --prefix "$PWD/$1" --channel conda-forge python=3.12 &&
        local pip=(.venv/bin/pip --python "$1/bin/python" install --quiet --no-compile --root-user-action=ignore) &&
        "${pip[@]}" "${@:3}" && "${pip[@]}" --no-deps "$2"
}

# simlayer with the oldest release of each dependency that it claims to work with.
mapfile -t floors < <(.venv/bin/python tests/setup/floors.py)
install lowest with_environment "${floors[@]}" --editable . &

# Later releases of the conformance suite need Node 22.
install mcp-npm from_npm \
    @modelcontextprotocol/server-everything@2026.8.31 \
    @modelcontextprotocol/server-memory@2026.8.31 \
    @modelcontextprotocol/server-filesystem@2026.8.31 \
    @modelcontextprotocol/conformance@0.1.13 &
install json-server from_npm json-server@0.17.4 &
install gitea from_conda_forge gitea=1.25.5 &
install kinto with_environment kinto==26.5.0 kinto-http==11.11.0 &
install mcp-sdk1 with_environment mcp==1.30.0 &
install mcp-sdk2 with_environment mcp==2.4.1 &
install mcp-git with_environment mcp-server-git==2026.10.19 &
install mcp-sqlite with_environment mcp-server-sqlite==2025.4.25 mcp==1.30.0 &
install openai-agents with_environment openai-agents==0.28.0 &
install frameworks with_environment pydantic-ai-slim==2.85.0 langchain-core==1.9.8 langgraph==1.3.6 &
install openenv with_environment openenv==0.10.0 --editable . &
install verifiers with_environment verifiers==0.4.0 --editable . &
install inspect with_environment inspect-ai==0.3.299 --editable . &
install harbor harbor_loader harbor==0.26.0 pathspec pydantic toml &
install mini-swe-agent files_only mini-swe-agent==2.4.6 python-dotenv platformdirs &
install miniwob files_only miniwob==1.1.0 &
install todomvc from_npm todomvc@0.1.1 &
wait
