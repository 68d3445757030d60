# Shared by the scripts that build: installs only what is missing, with apt or Homebrew, and runs CMake.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
missing=()

have() { command -v "$1" >/dev/null; }

# want APT_PACKAGES BREW_PACKAGE TEST...: notes the packages as missing unless the test succeeds.
want() {
    local packages=$1
    have apt-get || ! have brew || packages=$2
    shift 2
    # shellcheck disable=SC2206  # the words are meant to split
    "$@" >/dev/null 2>&1 || missing+=($packages)
}

# compiles COMPILER LANGUAGE HEADER: whether the compiler finds the header.
compiles() {
    local extra=()
    if have brew; then extra=("-I$(brew --prefix)/include"); fi
    echo "#include <$3>" | $1 ${extra[@]+"${extra[@]}"} -E -x "$2" -
}

want_build_tools() {
    want "gcc libc6-dev" gcc compiles "${CC:-cc}" c stdio.h
    want cmake cmake have cmake
    have make || want ninja-build ninja have ninja
    want pkg-config pkgconf have pkg-config
    want zlib1g-dev zlib compiles "${CC:-cc}" c zlib.h
    want libjansson-dev jansson pkg-config --exists jansson
    want libutf8proc-dev utf8proc pkg-config --exists libutf8proc
    if [ "$(uname)" = Darwin ] && have brew; then # Apple's compiler comes without OpenMP's runtime
        OpenMP_ROOT=${OpenMP_ROOT:-$(brew --prefix)/opt/libomp}
        export OpenMP_ROOT
        want "" libomp test -d "$OpenMP_ROOT"
    fi
}

install_missing() {
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing: ${missing[*]}" >&2
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    if have apt-get && have "${as_root[0]}"; then
        # One unreachable source fails the update, but need not stop the installation.
        "${as_root[@]}" apt-get update -qq >&2 || true
        "${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    elif ! have apt-get && have brew; then
        brew install "${missing[@]}" >&2
    else
        echo "That takes apt as root, or Homebrew. Install them another way, then run this again." >&2
        return 1
    fi
    missing=()
}

# configure FOLDER [OPTION...]. A folder that exists keeps its generator.
configure() {
    if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    cmake -S "$root" -B "$1" --log-level=WARNING "${@:2}" >/dev/null
}

# build FOLDER [OPTION...]. Progress goes to stderr, which leaves stdout to the program that follows.
build() { cmake --build "$1" --parallel "$jobs" "${@:2}" >&2; }

# For scripts that run only on Debian: installs those of the named packages that are missing.
need_debian() {
    local package
    for package; do want "$package" "$package" dpkg -s "$package"; done
    install_missing
}

# Calls stage_NAME for each name.
run_stages() {
    local stage
    for stage; do
        echo "=== $stage, at $SECONDS s"
        "stage_$stage"
    done
    echo "=== passed, in $SECONDS s"
}
