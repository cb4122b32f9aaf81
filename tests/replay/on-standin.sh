#!/bin/sh
# on-standin CMD...: runs CMD so that PyTorch's CUDA build finds the simulated GPU.
[ $# -gt 0 ] || {
    echo "usage: on-standin CMD..." >&2
    exit 2
}
tests=$(dirname "$(readlink -f "$0")")
export LD_PRELOAD="$tests/standin/libstandin-preload.so${LD_PRELOAD:+:$LD_PRELOAD}"
export LD_LIBRARY_PATH="$tests/standin:$tests/standin-libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export TRITON_LIBCUDA_PATH="$tests/standin"
export ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
exec "$@"
