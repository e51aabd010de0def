#!/usr/bin/env bash
# What the sandbox and network tests need.
set -euo pipefail

apt-get install -y -qq --no-install-recommends busybox-static curl gcc git git-lfs iproute2 libc6-dev \
    mariadb-client ntfs-3g openssh-client openssh-server openssl patch perl procps python3 util-linux wget
command -v node > /dev/null || apt-get install -y -qq --no-install-recommends nodejs
command -v javac > /dev/null || apt-get install -y -qq --no-install-recommends default-jdk-headless
