#!/usr/bin/env bash
# What the sandbox and network tests need.
source "$(dirname "$0")/common.bash"

packages busybox-static curl default-jdk-headless file git-lfs gpg gpg-agent iproute2 mariadb-client ntfs-3g \
  openssh-client openssh-server openssl patch perl procps python3 util-linux wget
