#!/bin/sh
# Lays NVIDIA's unpacked wheels out as a toolkit: bin/nvcc, include/ and lib/. For setup.sh.
# Usage: assemble-toolkit.sh WHEELS TOOLKIT MAJOR
set -eu
wheels=$1/nvidia toolkit=$2.partial major=$3

rm -rf "$toolkit"
cp -a --link "$wheels/cu13" "$toolkit"

# NVIDIA's CUDA 12 wheels hold ptxas but no nvcc. So CUDA 13's nvcc turns C++ into PTX, and all
# that a driver sees is CUDA 12's: the machine code, the runtime and cuBLAS. ptxas checks that the
# PTX uses nothing newer than the version written into it here.
if [ "$major" = 12 ]; then
    for part in cuda_runtime/include cuda_runtime/lib cublas/include cublas/lib cuda_cccl/include; do
        cp -a --link --force "$wheels/$part" "$toolkit"
    done
    ln "$wheels/cuda_nvcc/include/fatbinary_section.h" "$toolkit/include" -f
    ln "$wheels/cuda_nvcc/bin/ptxas" "$toolkit/bin/ptxas-12"
    rm "$toolkit/bin/ptxas"
    cat >"$toolkit/bin/ptxas" <<'EOF'
#!/bin/sh
for argument; do
    case $argument in *.ptx) sed -i 's/^\.version 9\.0$/.version 8.8/' "$argument" ;; esac
done
exec "$0-12" "$@"
EOF
    chmod +x "$toolkit/bin/ptxas"
fi

ln -s lib "$toolkit/lib64"
for library in cudart cublas cublasLt; do
    ln -sf "lib$library.so.$major" "$toolkit/lib/lib$library.so"
done
rm -rf "$2"
mv "$toolkit" "$2"
