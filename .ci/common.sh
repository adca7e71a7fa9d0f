# What .ci/run and .ci/full share: the cache, the tools, and the running of stages.
# shellcheck shell=bash

# One target folder for all stages, outside the checkout so that a fresh clone finds it.
cache="${XDG_CACHE_HOME:-$HOME/.cache}/pagehop"
CARGO_TARGET_DIR=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-$cache/target}")
export CARGO_TARGET_DIR CARGO_INCREMENTAL=0 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONDONTWRITEBYTECODE=1
mkdir -p "$cache"

python="$cache/venv/bin/python"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# Usage: run_stages "ALL STAGES" [CHOSEN...]. A stage is the function stage_NAME.
run_stages() {
    local all=$1 stage stages
    shift
    read -r -a stages <<<"${*:-$all}"
    for stage in "${stages[@]}"; do
        if [[ " $all " != *" $stage "* ]]; then
            echo "There is no stage \"$stage\". The stages are: $all" >&2
            exit 2
        fi
    done
    for stage in "${stages[@]}"; do
        step "$stage"
        "stage_$stage"
    done
    step "done"
}

# Usage: from_conda_forge PROGRAM [PACKAGE]. Puts the program on the path unless it is there.
from_conda_forge() {
    local program=$1 package=${2:-$1}
    if command -v "$program" >/dev/null; then
        return
    fi
    if [ ! -x "$cache/$package/bin/$program" ]; then
        micromamba create --quiet --yes --prefix "$cache/$package" --channel conda-forge "$package"
    fi
    export PATH="$PATH:$cache/$package/bin"
}

has_rust() { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1

need_rust() {
    has_rust || rustup toolchain install || true
    if ! has_rust; then
        [ -d "$cache/rust" ] || micromamba create --quiet --yes --prefix "$cache/rust" --channel conda-forge rust
        export PATH="$cache/rust/bin:$PATH"
    fi
}

# Usage: need_python [PACKAGE...]. Makes $python, and installs the packages for it.
need_python() {
    "$python" -c '' 2>/dev/null || python3 -m venv --clear "$cache/venv"
    if [ $# -gt 0 ]; then
        "$python" -m pip install --quiet "$@"
    fi
}

need_java() {
    from_conda_forge java openjdk
    from_conda_forge mvn maven
}

# Whether the files with known answers lie beside the checkout. They are no part of the repository.
has_shared() {
    if [ ! -f "../shared/$1" ]; then
        echo "SKIPPED: there is no ../shared/$1"
        return 1
    fi
}
