#!/bin/bash
# Runs the script on standard input with system folders that it may change and nobody else sees.
# Start it with `unshare --mount`. CHECKOUT and BUILD name the tree under test.
set -euo pipefail

scratch=$1
mount -t tmpfs -o mode=755 scratch "$scratch"
for folder in usr etc var; do
    mkdir -p "$scratch/$folder/"{upper,work}
    mount -t overlay overlay "/$folder" \
        -o "lowerdir=/$folder,upperdir=$scratch/$folder/upper,workdir=$scratch/$folder/work"
done
export HOME=/var/newcomer
install -d -o nobody "$HOME"
cd "$HOME"

as_user() {
    setpriv --reuid nobody --regid nogroup --clear-groups \
        env -i HOME="$HOME" PATH=/usr/local/bin:/usr/bin:/bin "$@"
}

# Leaves only what was installed: no checkout, no build folder and no CUDA toolkit.
hide_sources() {
    for folder in "$BUILD" "$CHECKOUT" /usr/local/cuda; do
        [ ! -d "$folder" ] || mount -t tmpfs hidden "$folder"
    done
}

# search PREFIX
search() {
    as_user "$1/bin/bsguard" find --sim 2G -- \
        "$1/lib/bsguard/workloads/convnet" --steps 2 --batch '{batch}'
}

# guard_by_name PREFIX: the summary line shows that the loader found the guard with no path.
guard_by_name() {
    as_user LD_PRELOAD=libbsguard.so LD_LIBRARY_PATH="$1/lib/bsguard/sim" \
        "$1/lib/bsguard/workloads/mlp" --steps 1 2>&1
}

eval "$(cat)"
