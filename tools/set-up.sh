# shellcheck shell=bash disable=SC2034,SC2154  # It shares its variables with ./dev.
# The part of ./dev that chooses where the libraries come from, and installs what is missing.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/transcoded
# The distribution's Python packages are for its own Python, whichever comes first on PATH.
python=/usr/bin/python3

# What environment.yml holds, as Debian and Ubuntu name it.
product_libraries=(
  g++ clang cmake ninja-build pkgconf
  libavcodec-dev libavfilter-dev libavformat-dev libavutil-dev libswresample-dev libswscale-dev
  libass-dev libffmpeg-nvenc-dev fonts-dejavu-core
  libabsl-dev libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  libc-ares-dev libre2-dev libssl-dev zlib1g-dev
  libcli11-dev libpugixml-dev libspdlog-dev libutfcpp-dev nlohmann-json3-dev
  libcpp-httplib-dev libcurl4-openssl-dev libpq-dev libsqlite3-dev prometheus-cpp-dev
)
test_libraries=(
  ccache ffmpeg gstreamer1.0-plugins-bad gstreamer1.0-plugins-good gstreamer1.0-tools
  libbenchmark-dev libgmock-dev libgtest-dev
)

# The clients, servers and browser that the end-to-end tests set against the product.
test_packages=(
  cmake dpkg-dev ffmpeg g++ ninja-build pkgconf
  libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  python3-grpcio python3-numpy python3-protobuf python3-pytest python3-pytest-xdist
  git nodejs python3-pip python3-setuptools python3-wheel
  haproxy nginx-light postgresql python3-psycopg2 python3-selenium
  curl openssl prometheus python3-yaml systemd
)
# Those that Debian lacks, from conda-forge. Without them, their tests are skipped.
test_tools=(buf docker-compose grpcurl kubernetes-helm mediamtx openapi-spec-validator seaweedfs)
lint_packages=(eslint flake8 mypy python3-numpy shellcheck)

fail() {
  echo "dev: $*" >&2
  exit 1
}

# Sets `conda` to the installer of conda-forge's packages, if there is one, and `environment` to the
# folder of its libraries, or to nothing when the distribution's are used.
choose_libraries() {
  # shellcheck source=/dev/null
  system=$(source /etc/os-release 2>/dev/null && echo "$ID ${VERSION_ID:-}") || system=$(uname -s)
  conda=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
  local wanted=${TRANSCODED_LIBRARIES:-auto}
  [[ $wanted =~ ^(auto|conda|system)$ ]] || fail "TRANSCODED_LIBRARIES must be auto, conda or system"
  environment=
  if [[ $wanted != system && -n $conda && $(uname -sm) == "Linux x86_64" ]]; then
    # conda's headers keep their old dates, so only a new path makes a build compile again.
    environment=$cache/env-$(environment_packages | sha256sum | cut -c-8)
  elif [[ $wanted == conda ]]; then
    fail "conda-forge's libraries need micromamba, mamba or conda on PATH, and Linux on x86-64"
  elif ! has_known_packages; then
    fail "the packages of $system cannot build this; those of Debian 12, Debian 13 and" \
      "Ubuntu 24.04 can. On any other Linux for x86-64, install micromamba, mamba or conda," \
      "and run this again."
  fi
}

# The three installers agree on lists of packages, but not on how to read a file of them.
environment_packages() { sed -n '/^dependencies:/,$s/^  - //p' "$root/environment.yml"; }

has_known_packages() { [[ $system =~ ^(debian\ 1[23]|ubuntu\ 24\.04)$ ]]; }

install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "dev: installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo; install them as root"
    as_root=(sudo)
  fi
  # One unreachable source must not stop an install from the others.
  "${as_root[@]}" apt-get update -q || echo "dev: going on with the package lists at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
  # Debian starts the servers that it installs, on every interface. The tests start their own.
  [[ -d /run/systemd/system ]] || return 0
  for package in "${missing[@]}"; do
    case $package in haproxy | nginx-light | postgresql | prometheus)
      "${as_root[@]}" systemctl disable --now "${package%-light}" ;;
    esac
  done
}

# install_from_conda_forge PREFIX PACKAGE...: makes the folder again when the list has changed.
install_from_conda_forge() {
  local prefix=$1 lock
  shift
  mkdir -p "$cache"
  exec {lock}>"$cache/conda.lock"
  flock --timeout 3600 "$lock"
  if [[ $(cat "$prefix/installed.txt" 2>/dev/null) != "$*" ]]; then
    echo "dev: installing conda-forge's packages in $prefix"
    rm -rf "$prefix"
    "$conda" create -qy -p "$prefix" --override-channels -c conda-forge "$@"
    echo "$*" >"$prefix/installed.txt"
  fi
  exec {lock}>&-
}

# The arguments are further packages for a build on the distribution's libraries.
set_up_product() {
  if [[ -z $environment ]]; then
    install_packages "${product_libraries[@]}" "$@"
    return
  fi
  local packages
  mapfile -t packages < <(environment_packages)
  install_from_conda_forge "$environment" "${packages[@]}"
  PATH=$environment/bin:$PATH
}

set_up_tools() {
  [[ -z $conda ]] || install_from_conda_forge "$cache/tools" "${test_tools[@]}"
  PATH=$PATH:$cache/tools/bin
}

# Those that the ladders are tested in. Without npm, their tests are skipped.
set_up_players() {
  local wanted=$root/tests/end_to_end/players/package.json prefix=$cache/players
  export TRANSCODED_NODE_MODULES=$prefix/node_modules
  if ! cmp -s "$wanted" "$prefix/installed.json" && command -v npm >/dev/null; then
    install -D -m 644 "$wanted" "$prefix/package.json"
    npm install --prefix "$prefix" --no-package-lock --ignore-scripts --no-audit --no-fund
    cp "$wanted" "$prefix/installed.json"
  fi
}

set_up_tests() {
  if has_known_packages; then
    # Ubuntu has Chromium only as a snap, so there its tests are skipped.
    [[ $system == ubuntu* ]] || test_packages+=(chromium chromium-driver)
    install_packages "${test_packages[@]}"
  elif ! "$python" -c 'import grpc, numpy, psycopg2, pytest, xdist, yaml' 2>/dev/null; then
    fail "on $system, install these yourself (the names are Debian's): ${test_packages[*]}"
  fi
  set_up_tools
  set_up_players
}

set_up_linters() {
  if has_known_packages; then install_packages "${lint_packages[@]}"; fi
  set_up_tools
}
