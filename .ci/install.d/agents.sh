#!/usr/bin/env bash
# What the attended, mcp and agents tests need. The agent programs stay off PATH, in a folder of their own.
source "$(dirname "$0")/common.bash"

folder=/opt/planlock-agents
agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3)
mcp_client=mcp==2.4.1

packages curl iproute2 python3 python3-venv tmux

wanted="${agents[*]} $mcp_client"
[[ -f $folder/installed && $(<"$folder/installed") == "$wanted" ]] && exit 0

mkdir -p "$folder"
npm install --global --prefix "$folder" --no-audit --no-fund "${agents[@]}"
/usr/bin/python3 -m venv "$folder/mcp"
"$folder/mcp/bin/pip" install --quiet "$mcp_client"
echo "$wanted" >"$folder/installed"
