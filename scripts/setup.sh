#!/usr/bin/env bash
# Installs whatever is missing. With --all, that includes the programs that only some tests need.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.."

# A distribution's Python is built with optimisation, and pyenv's by default is not. The suite is bound by it.
pythons=(/usr/bin/python3 python3)
[[ -z ${PYTHON-} ]] || pythons=("$PYTHON")
everything=false
[[ ${1-} == --all ]] && everything=true

entries() {
  sed -E 's/#.*//; s/[[:space:]]+//g; /^$/d' /dev/null "$@"
}

usable_python() {
  local python
  for python in "${pythons[@]}"; do
    "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo "$python" && return
  done
}

wanted_debian_packages() {
  echo gcc libc6-dev
  [[ -x .venv/bin/python ]] || usable_python >/dev/null || echo python3 python3-venv
  # The others in this list boot hosts, which only root can do.
  if ((EUID == 0)); then entries requirements/debian.txt; fi
  if $everything; then entries requirements/debian-*.txt; fi
}

install_debian_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so no system package is installed. requirements/debian*.txt list them."
    return
  fi
  for package in $(wanted_debian_packages | xargs -n1 | sort -u); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "These Debian packages are missing, and will be installed: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null || ! sudo true; then
      echo "That needs root or sudo, so going on without them. As root, run: apt-get install ${missing[*]}"
      return
    fi
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
  if [[ ! -x .venv/bin/uv ]]; then
    local python
    if ! python=$(usable_python); then
      echo "Python 3.11 or later is needed, with its venv module: set PYTHON." >&2
      exit 1
    fi
    echo "Installing the Python packages of requirements/dev.txt into .venv"
    "$python" -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check --constraint requirements/dev.txt uv
  fi
  # Unlike pip, uv compiles nothing unless asked. Ansible starts several times slower from source.
  local install=(.venv/bin/uv pip install --quiet --compile-bytecode --python .venv) inputs=(requirements/*.in)
  # The inputs add anything that `make lock` has yet to pin.
  "${install[@]}" --requirement requirements/dev.txt "${inputs[@]/#/--requirement=}"
  [[ -x .venv/bin/gpusim ]] || "${install[@]}" --no-build-isolation --editable .
}

install_conda_packages() {
  local list=requirements/conda.txt tools=$PWD/.cache/tools specs
  if [[ ! -f $list ]] || cmp --silent $list "$tools/conda.txt"; then return; fi
  mapfile -t specs < <(entries $list)
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so going on without: ${specs[*]}"
    return
  fi
  echo "Installing from conda-forge into .cache/tools: ${specs[*]}"
  local verb=create
  [[ -d $tools/conda-meta ]] && verb=install
  micromamba $verb --yes --quiet --override-channels --channel conda-forge --prefix "$tools" "${specs[@]}"
  cp $list "$tools/conda.txt"
}

install_debian_packages
if ! command -v gcc >/dev/null; then
  echo "gcc is needed to build the simulator's NVML library." >&2
  exit 1
fi
install_python_packages
if $everything; then install_conda_packages; fi
