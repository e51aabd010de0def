# What the install scripts share. Each of them is safe to run again.
set -euo pipefail
umask 022

has() {
  command -v "$1" >/dev/null
}

# Installs those of these Debian packages that are missing.
packages() {
  local name missing=()
  for name in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
    "${missing[@]}" </dev/null >/dev/null
}

download() {
  curl --proto '=https' --fail --silent --show-error --location --retry 3 "$@"
}

# Whether version $1 is $2 or later.
is_at_least() {
  [ -n "$1" ] && dpkg --compare-versions "$1" ge "$2"
}
