#!/usr/bin/env bash
# The standard library for aarch64, and a C compiler for the TLS library, for the type check.
source "$(dirname "$0")/common.bash"

[ "$(uname -m)" = aarch64 ] || packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross

target=aarch64-unknown-linux-gnu
folder=/opt/planlock-aarch64

if [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ] || [ -d "$folder/lib/rustlib/$target" ]; then
  exit 0
elif has micromamba; then
  # A second compiler, which stays off PATH.
  micromamba create -y -q --no-deps -p "$folder" -c conda-forge rust=1.94.0 rust-std-{x86_64,aarch64}-unknown-linux-gnu=1.94.0
else
  rustup target add "$target"
fi
