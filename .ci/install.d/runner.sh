#!/usr/bin/env bash
# What the tests of signing, reports, CI engines and packages need.
source "$(dirname "$0")/common.bash"

packages cmark-gfm dpkg-dev iproute2 man-db openssh-client python3-venv python3-yaml shellcheck strace

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
architecture=$(dpkg --print-architecture)

if ! has chromium; then
  if apt-cache policy chromium | grep 'Candidate: [0-9]' >/dev/null; then
    packages chromium
  elif [ "$architecture" = amd64 ]; then
    # Ubuntu has Chromium only as a snap, which cannot read a test's temporary folder.
    if ! has google-chrome; then
      download -o "$scratch/chrome.deb" https://dl.google.com/linux/direct/google-chrome-stable_current_amd64.deb
      packages "$scratch/chrome.deb"
    fi
    ln -sf "$(command -v google-chrome)" /usr/local/bin/chromium
  fi
fi

if ! has actionlint; then
  if has micromamba; then
    micromamba create -y -q -p /opt/planlock-actionlint -c conda-forge actionlint
    ln -sf /opt/planlock-actionlint/bin/actionlint /usr/local/bin/
  else
    version=1.7.7
    download "https://github.com/rhysd/actionlint/releases/download/v$version/actionlint_${version}_linux_$architecture.tar.gz" |
      tar -xz -C /usr/local/bin --no-same-owner actionlint
  fi
fi

# Both carry their schemas, so the tests need no network.
if ! has check-jsonschema || ! has kubernetes-validate; then
  /usr/bin/python3 -m venv /opt/planlock-schemas
  /opt/planlock-schemas/bin/pip install -q check-jsonschema kubernetes-validate
  ln -sf /opt/planlock-schemas/bin/{check-jsonschema,kubernetes-validate} /usr/local/bin/
fi
