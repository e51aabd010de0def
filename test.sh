#!/usr/bin/env bash
# Installs what the tests need on Debian or Ubuntu, and runs every check. Arguments go to `cargo xtask ci`.
set -euo pipefail
cd "$(dirname "$0")"

# Installing needs root, and so do the tests that make namespaces or change user.
[ "$(id -u)" = 0 ] || exec sudo --set-home --preserve-env=CI ./test.sh "$@"
# Root's build stays out of a checkout that is someone else's.
[ -O . ] || export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-/var/cache/planlock-tests}
target=${CARGO_TARGET_DIR:-$PWD/target}

umask 022
export PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/local/bin:/usr/sbin:/sbin

timed() {
  local name=$1 since=$SECONDS
  shift
  "$@"
  printf '== %s: %dm%02ds\n' "$name" $(((SECONDS - since) / 60)) $(((SECONDS - since) % 60))
}

fail() {
  echo "$1 failed; its output is above" >&2
  exit 1
}

aarch64() {
  local other=/opt/planlock-aarch64/bin/rustc
  [ ! -x "$other" ] || local -x RUSTC=$other
  nice -n 19 cargo check --quiet --workspace --all-targets --locked --target aarch64-unknown-linux-gnu \
    --target-dir "$target/aarch64"
}

install() {
  for script in "$@"; do
    bash ".ci/install.d/$script.sh"
  done
}

everything() {
  timed 'install Rust' install rust
  # The other installs mostly wait for the network, so they run beside the compiler.
  timed 'install the rest, beside the build' install aarch64 node core toolchains runner agents &
  installs=$!
  # An install that is cut off leaves dpkg half done.
  trap wait EXIT
  timed 'build xtask' cargo build --quiet --locked --bin xtask
  cargo xtask ci --stage lint,build
  wait "$installs" || fail 'an install'
  # These two use the time that the tests leave idle.
  timed 'aarch64, beside the tests' aarch64 &
  check=$!
  PLANLOCK_BIN=$target/optimised/planlock timed 'compat, beside the tests' cargo xtask compat --quick &
  compat=$!
  cargo xtask ci --stage test,repeat "$@"
  wait "$check" || fail 'the aarch64 type check'
  wait "$compat" || fail 'cargo xtask compat --quick'
}

timed total everything "$@"
