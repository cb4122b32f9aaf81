# shellcheck shell=bash
# conda-forge's compilers, whose programs run wherever glibc is 2.28 or later.

# install_toolchain FOLDER MACHINE
install_toolchain() {
    local folder=$1 platform=linux-${2/x86_64/64}
    [[ ! -x $folder/bin/$2-conda-linux-gnu-gcc ]] || return 0
    command -v micromamba >/dev/null || {
        echo "$0 needs micromamba: https://mamba.readthedocs.io" >&2
        return 1
    }
    micromamba create -q -y -p "$folder" -c conda-forge "gcc_$platform" "sysroot_$platform=2.28"
}

# link_flags FOLDER MACHINE: the compiler's own rules give every program an RPATH into FOLDER.
link_flags() {
    local specs=$PWD/build/$2.specs
    mkdir -p build
    sed 's/-rpath [^}]*//' "$1/lib/gcc/$2-conda-linux-gnu"/*/specs >"$specs"
    echo "-specs=$specs"
}

# check_program FOLDER MACHINE FILE: glibc 2.28's own loader must find all that FILE asks for.
check_program() {
    local sysroot=$1/$2-conda-linux-gnu/sysroot file=$3 found
    local loaders=("$sysroot"/lib64/ld-linux-*.so.?)
    local runner=(env LD_TRACE_LOADED_OBJECTS=1 LD_BIND_NOW=1 LD_WARN=1)
    [[ $2 == "$(uname -m)" ]] ||
        runner=("qemu-$2" -E LD_TRACE_LOADED_OBJECTS=1 -E LD_BIND_NOW=1 -E LD_WARN=1)
    found=$("${runner[@]}" "${loaders[0]}" --inhibit-cache --library-path "$sysroot/lib64" "$file" 2>&1)
    if grep -vE "$sysroot/|linux-vdso" <<<"$found" || grep -E "not found|undefined" <<<"$found"; then
        echo "${file##*/} for $2 needs more than glibc 2.28" >&2
        return 1
    fi
    if readelf --dynamic "$file" | grep -E 'RPATH|RUNPATH'; then
        echo "${file##*/} for $2 names a folder of this machine" >&2
        return 1
    fi
}

# check_archive FOLDER MACHINE FILE: the same for the archive's unpacker, and all that it unpacks.
check_archive() (
    local unpacked file runner=()
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    [[ $2 == "$(uname -m)" ]] || runner=("qemu-$2" -L "$1/$2-conda-linux-gnu/sysroot")
    install "$3" "$unpacked/archive.run"
    "${runner[@]}" "$unpacked/archive.run" "$unpacked" "$(tail -c 32 "$3")"
    for file in "$unpacked"/{archive.run,*/bin/warpline,*/lib/*.so}; do
        check_program "$1" "$2" "$file"
    done
)
