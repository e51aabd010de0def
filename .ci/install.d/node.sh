#!/usr/bin/env bash
# Node.js with npm. The tests use its WebSocket client, which came with 20.10.
source "$(dirname "$0")/common.bash"

oldest=20.10
pinned=v20.20.2

if is_at_least "$(node --version 2>/dev/null | tr -d v)" "$oldest" && has npm; then
  exit 0
elif is_at_least "$(apt-cache policy nodejs | sed -n 's/ *Candidate: \([0-9]\)/\1/p')" "$oldest"; then
  packages nodejs npm
else
  name=node-$pinned-linux-$(dpkg --print-architecture | sed s/amd64/x64/)
  folder=$(mktemp -d)
  trap 'rm -r "$folder"' EXIT
  cd "$folder"
  download --remote-name-all "https://nodejs.org/dist/$pinned/"{"$name.tar.gz",SHASUMS256.txt}
  sha256sum --check --ignore-missing --quiet SHASUMS256.txt
  tar -xzf "$name.tar.gz" -C /usr/local --strip-components 1 --no-same-owner "$name"/{bin,lib}
fi
