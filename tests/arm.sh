#!/bin/bash
# Runs tests on an emulated Raspberry Pi 4 processor, with Debian 12's arm64 Python and the
# wheels that the installer pins. Arguments replace the usual tests. It needs no privileges.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD/build/arm64
python=${PYTHON:-python3}
usual_tests=(tests/models tests/released tests/end_to_end/test_replays.py::test_all_eight_simulated_states)

# apt works out the dependencies, with a state of its own that leaves this machine's alone.
unpack_debian() {
    local state=$root/apt keys=/usr/share/keyrings/debian-archive-keyring.gpg
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    echo "deb [signed-by=$keys] http://deb.debian.org/debian bookworm main" >"$state/sources.list"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
        -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6
    for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
    rm -r "$state"
}

install_wheels() {
    local platforms=(--platform manylinux2014_aarch64)
    for minor in {17..35}; do platforms+=(--platform "manylinux_2_${minor}_aarch64"); done
    "$python" -m pip install --quiet "${platforms[@]}" --python-version 3.11 --only-binary :all: \
        --target "$root/usr/local/lib/python3.11/dist-packages" \
        --constraint deploy/constraints.txt '.[formats,train]' hypothesis pytest
}

# onnxruntime crashes on import unless this file describes an ARM processor. qemu looks for every
# file under the root first, so this one hides the host's.
describe_processor() {
    mkdir -p "$root/proc"
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf '%s\t: %s\n' processor "$core" Features 'fp asimd evtstrm crc32 cpuid' \
            'CPU implementer' 0x41 'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd08 \
            'CPU revision' 3
        echo
    done >"$root/proc/cpuinfo"
}

# With -0, Python takes this script for sys.executable, so the daemons that tests start are
# emulated too. Mosquitto runs natively.
write_launcher() {
    cat >"$root/usr/bin/python" <<END
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a72 -L '$root' -0 "\$0" '$root/usr/bin/python3.11' "\$@"
END
    chmod +x "$root/usr/bin/python"
}

recipe=$(cat tests/arm.sh pyproject.toml deploy/constraints.txt | sha256sum)
if ! grep -qsxF "$recipe" "$root/recipe"; then
    rm -rf "$root"
    unpack_debian
    install_wheels
    describe_processor
    write_launcher
    echo "$recipe" >"$root/recipe"
fi

# The checkout comes before the copy of ballpass that pip installed with its dependencies.
export PYTHONPATH=$PWD/daemon:$PWD/drivers:$PWD/models
"$root/usr/bin/python" -c 'import platform; print("Emulating", platform.machine())'
exec "$root/usr/bin/python" -m pytest "${@:-${usual_tests[@]}}"
