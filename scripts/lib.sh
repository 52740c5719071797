# shellcheck shell=bash
# Sourced by every script: where things live, and how system packages are installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${SHAKEDOWN_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/shakedown}
target=${CARGO_TARGET_DIR:-$cache/target}
export root cache target SHAKEDOWN_CACHE_DIR=$cache CARGO_TARGET_DIR=$target
mkdir -p "$cache"

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "installing ${missing[*]}" >&2
  as_root apt-get -qq -o DPkg::Lock::Timeout=300 update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y \
    --no-install-recommends "${missing[@]}" >/dev/null
}

# need_conda PROGRAM PACKAGE...: puts a program from conda-forge on the PATH.
need_conda() {
  local prefix=$cache/tools/$1
  [ -x "$prefix/bin/$1" ] || micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${@:2}"
  PATH=$prefix/bin:$PATH
}

# need_python_environment NAME: installs fixtures/servers/NAME.txt into a virtual environment, $cache/servers/NAME.
# It uses Debian's Python, so that it also works in an image made from Debian's packages.
need_python_environment() {
  local pins=$root/fixtures/servers/$1.txt into=$cache/servers/$1 uv=$cache/servers/uv
  cmp -s "$pins" "$into/pins.txt" && return
  need_packages python3
  if [ ! -x "$uv/bin/uv" ]; then
    python3 -m pip --version >/dev/null 2>&1 || need_packages python3-pip
    python3 -m pip install --quiet --target "$uv" uv==0.13.15
  fi
  "$uv/bin/uv" venv --quiet --cache-dir "$uv-cache" --clear --python /usr/bin/python3 "$into"
  "$uv/bin/uv" pip install --quiet --cache-dir "$uv-cache" --compile-bytecode --python "$into/bin/python" -r "$pins"
  cp "$pins" "$into/pins.txt"
}
