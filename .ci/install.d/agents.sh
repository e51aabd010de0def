#!/usr/bin/env bash
# What the attended, mcp and agents tests need. The agent programs stay off PATH, in a folder of their own.
set -euo pipefail

folder=/opt/planlock-agents
agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3)
mcp_client=mcp==2.4.1

debian=(tmux iproute2 python3 python3-venv curl)
dpkg -s "${debian[@]}" >/dev/null 2>&1 || DEBIAN_FRONTEND=noninteractive apt-get install -y -q "${debian[@]}"

wanted="${agents[*]} $mcp_client"
[[ -f $folder/installed && $(<"$folder/installed") == "$wanted" ]] && exit 0

umask 022
mkdir -p "$folder"
npm install --global --prefix "$folder" --no-audit --no-fund "${agents[@]}"
/usr/bin/python3 -m venv "$folder/mcp"
"$folder/mcp/bin/pip" install --quiet "$mcp_client"
echo "$wanted" >"$folder/installed"
