#!/usr/bin/env bash
# What the honest-work, toolchain, install and learn tests and `cargo xtask compat` need.
set -euo pipefail

packages=(
  autoconf automake cmake curl default-jdk-headless dpkg-dev gcc gdb gradle iproute2 junit4 libmaven-compiler-plugin-java
  libmaven-resources-plugin-java libsurefire-java libtool make maven ninja-build openssh-client python3-venv strace
  "libpython$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')-testsuite"
)
command -v go >/dev/null || packages+=(golang-go)
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}" >/dev/null

tools=/opt/planlock-tools/python
for pinned in pytest==8.3.4 uv==0.12.21; do
  program=${pinned%==*}
  if ! command -v "$program" >/dev/null; then
    [ -d "$tools" ] || /usr/bin/python3 -m venv "$tools"
    "$tools/bin/pip" install -q "$pinned"
    ln -sf "$tools/bin/$program" /usr/local/bin/
  fi
done

for pinned in pnpm@9 yarn@1; do
  command -v "${pinned%@*}" >/dev/null || npm install --silent --global --ignore-scripts --prefix /usr/local "$pinned"
done
