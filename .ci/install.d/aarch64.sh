#!/usr/bin/env bash
# A compiler with the standard library for aarch64, for the type check. It stays off PATH.
set -euo pipefail

folder=/opt/planlock-aarch64
[ -d "$folder/lib/rustlib/aarch64-unknown-linux-gnu" ] ||
  micromamba create -y -q --no-deps -p "$folder" -c conda-forge rust=1.94.0 rust-std-{x86_64,aarch64}-unknown-linux-gnu=1.94.0
