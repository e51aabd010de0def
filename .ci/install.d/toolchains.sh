#!/usr/bin/env bash
# What the honest-work, toolchain, lived-in, install and learn tests and `cargo xtask compat --quick` need.
source "$(dirname "$0")/common.bash"

packages python3
packages autoconf automake cmake default-jdk-headless dpkg-dev g++ gdb gradle iproute2 junit4 \
  libmaven-compiler-plugin-java libmaven-resources-plugin-java libsurefire-java libtool make maven ninja-build \
  openssh-client python3-dev python3-httpx python3-pip python3-requests python3-venv strace \
  "libpython$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')-testsuite"
has go || packages golang-go

tools=/opt/planlock-tools/python
for pinned in pytest==8.3.4 uv==0.12.21; do
  program=${pinned%==*}
  if ! has "$program"; then
    [ -d "$tools" ] || /usr/bin/python3 -m venv "$tools"
    "$tools/bin/pip" install -q "$pinned"
    ln -sf "$tools/bin/$program" /usr/local/bin/
  fi
done

for pinned in pnpm@9 yarn@1; do
  has "${pinned%@*}" || npm install --silent --global --ignore-scripts --prefix /usr/local "$pinned"
done

packages composer libpq-dev php-cli postgresql rbenv redis-server ruby ruby-bundler

# Their makers' packages for one platform hold the program itself, and need no install script.
tools=/opt/planlock-tools/runtimes
case $(uname -m) in
  aarch64) bun=@oven/bun-linux-aarch64 deno=@deno/linux-arm64-glibc ;;
  *) bun=@oven/bun-linux-x64 deno=@deno/linux-x64-glibc ;;
esac
if ! has bun || ! has deno; then
  mkdir -p "$tools"
  npm install --silent --no-save --ignore-scripts --prefix "$tools" "$bun@1.5.0" "$deno@2.9.6"
  has bun || ln -sf "$tools/node_modules/$bun/bin/bun" /usr/local/bin/
  has deno || ln -sf "$tools/node_modules/$deno/deno" /usr/local/bin/
fi
