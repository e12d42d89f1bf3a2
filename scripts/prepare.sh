# shellcheck shell=bash
# Sourced by the other scripts: installs what they need, and builds.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/predictd
venv=$cache/venv
with_python=(-DPREDICTD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python")

export ORT_DISABLE_TELEMETRY=1 # ONNX Runtime reports to its maker otherwise

# need_packages NAME... installs those Debian packages that are missing.
need_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)

    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so make sure that you have the like of: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
    need_packages gcc libc6-dev cmake ninja-build pkg-config protobuf-c-compiler libprotobuf-c-dev libonnx-dev \
        libuv1-dev libopenblas-pthread-dev librandom123-dev libyaml-dev libjson-c-dev libhdf5-dev libaec-dev zlib1g-dev libzip-dev \
        libcsv-dev uthash-dev libxxhash-dev libunistring-dev libsodium-dev libmicrohttpd-dev libsystemd-dev scdoc
}

# Only the program: installing its package would start a Prometheus server.
need_promtool() {
    command -v promtool >/dev/null || [[ -x $cache/bin/promtool ]] || (
        mkdir -p "$cache/bin" && cd "$cache/bin" || exit
        apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=3 ./usr/bin/promtool
        rm prometheus_*.deb
    )
}

# From an older tritonclient, as the wheel of its own needs a newer glibc than Debian 12's. It links CUDA's runtime.
need_perf_analyzer() {
    need_packages libb64-0d
    [[ -x $cache/perf_analyzer/bin/perf_analyzer ]] ||
        "$venv/bin/pip" install -q --no-deps --target "$cache/perf_analyzer" tritonclient==2.49.0 nvidia-cuda-runtime-cu12
}

# The frameworks are the tests' references. They live outside the checkout, as they take several gigabytes.
need_test_packages() {
    need_build_packages
    need_packages check ccache make protobuf-compiler python3-dev python3-venv ca-certificates git
    need_packages systemd man-db haproxy openssl curl
    need_promtool
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    if ! cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt"; then
        echo "Installing the tests' Python packages in $venv"
        "$venv/bin/pip" install -q -r "$root/tests/requirements.txt"
        cp "$root/tests/requirements.txt" "$venv/requirements.txt"
    fi
    need_perf_analyzer
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    cmake -S "$root" -B "$1" -G Ninja --log-level=WARNING "${@:2}" >/dev/null
}

# configure_for_tests FOLDER [CMAKE_OPTION...]
configure_for_tests() {
    export CCACHE_BASEDIR=$root
    configure "$1" -DPREDICTD_TESTS=ON -DPREDICTD_WERROR="${CI:-false}" -DCMAKE_C_COMPILER_LAUNCHER=ccache "${@:2}"
}

# ONNX Runtime's wheel has the library but no header. The C API only grows, so an older header serves.
find_onnxruntime_header() {
    if [[ -z ${PREDICTD_ORT_INCLUDE:-} && ! -d $cache/bench/onnxruntime/include ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "Install micromamba, or set PREDICTD_ORT_INCLUDE to the folder of onnxruntime_c_api.h" >&2
            return 1
        fi
        micromamba create -qy --no-deps -p "$cache/bench/onnxruntime" -c conda-forge 'onnxruntime-cpp=*=*cpu' >&2
    fi
    echo "${PREDICTD_ORT_INCLUDE:-$(find "$cache/bench/onnxruntime/include" -name onnxruntime_c_api.h -printf %h)}"
}

# configure_with_benchmarks FOLDER [CMAKE_OPTION...]
configure_with_benchmarks() {
    local header library=("$venv"/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*)

    header=$(find_onnxruntime_header)
    configure "$@" "${with_python[@]}" -DPREDICTD_ORT_INCLUDE="$header" -DPREDICTD_ORT_LIBRARY="${library[0]}"
}
