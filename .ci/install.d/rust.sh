#!/usr/bin/env bash
# A linker, and Rust with rustfmt and clippy.
source "$(dirname "$0")/common.bash"

packages ca-certificates curl gcc git libc6-dev

oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$(dirname "$0")/../../Cargo.toml")
is_new_enough() {
  is_at_least "$(cargo --version 2>/dev/null | cut -d' ' -f2)" "$oldest"
}

if ! is_new_enough && ! has rustup; then
  download https://sh.rustup.rs | sh -s -- -y -q --no-modify-path --profile minimal
fi
is_new_enough || rustup toolchain install stable --profile minimal
if ! is_new_enough; then
  echo "planlock needs Rust $oldest or later; run: rustup default stable" >&2
  exit 1
fi
{ cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
