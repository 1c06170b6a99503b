# shellcheck shell=bash
# Sourced in the root of the checkout. `need TOOL...` installs scripts/requirements/TOOL.txt into .tools/TOOL.

tools=$PWD/.tools
export PATH=$tools/bin:$PATH
# cargo-lambda links with Zig, which it runs as a Python module.
export CARGO_ZIGBUILD_PYTHON_PATH=$tools/cargo-lambda/bin/python

# Each tool has its own environment, since their pins conflict. One is rebuilt when its pins change or the checkout moves.
need() {
  local tool pins wanted
  mkdir -p "$tools/bin"
  for tool; do
    pins=scripts/requirements/$tool.txt
    wanted=$(echo "$tools" && cat "$pins")
    if [[ ! -f $tools/$tool/installed || $(<"$tools/$tool/installed") != "$wanted" ]]; then
      echo "Installing $tool into .tools/" >&2
      python3 -c 'import sys; sys.version_info >= (3, 11) or sys.exit("python3 must be 3.11 or later")'
      python3 -m venv --clear "$tools/$tool"
      "$tools/$tool/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins"
      echo "$wanted" >"$tools/$tool/installed"
    fi
    if [[ -x $tools/$tool/bin/$tool ]]; then ln -sf "../$tool/bin/$tool" "$tools/bin/$tool"; fi
  done
}

# With the examples, cargo picks the same features as for the tests, and so compiles the AWS SDK only once.
build_debug() {
  cargo build --locked --bins --examples
}

# `build_function FOLDER POLICY PROFILE` runs what `sam build` runs, so the two share one build.
build_function() {
  local architecture
  architecture=$(uname -m | sed s/aarch64/arm64/)
  mkdir -p "$1"
  make --silent --file "packaging/$architecture/Makefile" build-Function \
    ARTIFACTS_DIR="$1" BUCKETWATCH_POLICY="$2" BUCKETWATCH_PROFILE="$3" >&2
}

# Takes the one on the PATH, or that CHROMIUM names. Otherwise it installs Debian's, which needs root or sudo.
need_chromium() {
  local name as_root=()
  for name in "${CHROMIUM-}" chromium google-chrome chromium-browser; do
    if command -v "$name" >/dev/null; then return; fi
  done
  if ! command -v apt-get >/dev/null; then
    echo "The browser tests need Chromium or Chrome. Put it on the PATH, or name it in the variable CHROMIUM." >&2
    return 1
  fi
  echo "Installing chromium with apt-get" >&2
  if ((EUID != 0)); then as_root=(sudo); fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
}
