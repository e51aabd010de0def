#!/usr/bin/env bash
# What the tests of signing, reports, CI engines and packages need. Safe to run again.
set -euo pipefail

packages=(openssh-client chromium cmark-gfm python3-yaml python3-venv dpkg-dev man-db iproute2 strace)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends "${packages[@]}"
fi

if ! command -v actionlint >/dev/null || ! command -v shellcheck >/dev/null; then
  [ -x /opt/planlock-actionlint/bin/actionlint ] ||
    micromamba create -y -q -p /opt/planlock-actionlint -c conda-forge actionlint shellcheck
  ln -sf /opt/planlock-actionlint/bin/{actionlint,shellcheck} /usr/local/bin/
fi

# Both carry their schemas, so the tests need no network.
if ! command -v check-jsonschema >/dev/null || ! command -v kubernetes-validate >/dev/null; then
  /usr/bin/python3 -m venv /opt/planlock-schemas
  /opt/planlock-schemas/bin/pip install -q check-jsonschema kubernetes-validate
  ln -sf /opt/planlock-schemas/bin/{check-jsonschema,kubernetes-validate} /usr/local/bin/
fi
