#!/usr/bin/env bash
# What the whole of `cargo xtask compat` needs once test.sh has run. CI runs only a subset, and leaves this out.
source "$(dirname "$0")/common.bash"

packages bc bsdextrautils bzip2 gettext-base gnupg jq less php-mbstring php-xml phpunit pkg-config rake rsync \
  ruby-minitest ruby-rspec sqlite3 tcl unzip valgrind vim xz-utils zip zsh
