#!/bin/sh
# Prints "ROOT LIBRARY-FOLDER MAJOR" for the CUDA toolkit to build with, or nothing if there is none.
# CUDA_HOME, when set, is the only place looked at. With --newest-major, prints the newest CUDA
# that this machine's driver can run.

newest_major() {
    driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | head -n 1)
    case ${driver%%.*} in
    '' | *[!0-9]*) echo 13 ;;
    *) if [ "${driver%%.*}" -ge 580 ]; then echo 13; else echo 12; fi ;;
    esac
}

# Ends the script if $1 is a whole toolkit no newer than CUDA $2.
try_root() {
    [ -x "$1/bin/nvcc" ] && [ -f "$1/include/cublas_v2.h" ] && [ -f "$1/include/cuda.h" ] || return
    major=$(awk '$2 == "CUDA_VERSION" && $1 == "#define" { print int($3 / 1000) }' "$1/include/cuda.h")
    [ "${major:-0}" -ge 12 ] && [ "$major" -le "$2" ] || return
    for folder in "$1/lib64" "$1/lib" "$1/lib/$(uname -m)-linux-gnu"; do
        if [ -e "$folder/libcudart.so" ] && [ -e "$folder/libcublas.so" ]; then
            echo "$1 $folder $major"
            exit 0
        fi
    done
}

if [ "${1:-}" = --newest-major ]; then
    newest_major
elif [ -n "${CUDA_HOME:-}" ]; then
    try_root "$CUDA_HOME" 99
else
    newest=$(newest_major)
    on_path=$(command -v nvcc) && try_root "${on_path%/bin/nvcc}" "$newest"
    for root in /usr/local/cuda "${DEPS:-.deps}/cuda13" "${DEPS:-.deps}/cuda12"; do
        try_root "$root" "$newest"
    done
fi
exit 0
