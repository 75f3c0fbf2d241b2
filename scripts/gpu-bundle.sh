#!/bin/sh
# Adds to a build folder what gpu-check.sh needs beyond CUDA, glibc and Python. For `make gpu-bundle`.
# Usage: gpu-bundle.sh BUILD PYTHON
set -eu
build=$1 python=$2 most_mib=64

rm -rf "$build/bundle"
mkdir -p "$build/bundle/lib"

# Pure Python for 3.9, the oldest that the tests run on, so that any later one can import it too.
# Each module has a folder of its own, so that it shadows nothing on a machine that has the others.
bundle() {
    folder=$build/bundle/python/$1
    shift
    "$python" -m pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts \
        --only-binary :all: --python-version 3.9 --platform any --target "$folder" "$@"
}
bundle pytest pytest exceptiongroup tomli typing_extensions
bundle pytest_timeout --no-deps pytest-timeout
bundle pynvml --no-deps nvidia-ml-py

unwind=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libunwind.so.8" { print $NF; exit }')
{ echo "$unwind" && ldd "$build/bsguard" "$unwind" | awk '$2 == "=>" { print $3 }'; } |
    grep -Ev '/lib(c|m|dl|rt|util|pthread|gcc_s)\.so' | sort -u |
    xargs cp -L -t "$build/bundle/lib"

# Not used there, and most of the folder: other builds (clang, sanitizers), objects and unit tests.
for objects in "$build"/*/obj; do
    [ ! -d "$objects" ] || rm -r "${objects%/obj}"
done
rm -rf "$build/obj" "$build/tests/unit" "$build/mypy"

# The tree is what git does not ignore, or else all but the dot folders and the build.
tree_mib=$({ git ls-files -z --cached --others --exclude-standard 2>/dev/null ||
    find ./* -path "./$build" -prune -o -type f -print0; } |
    du -cm --files0-from=- 2>/dev/null | tail -n 1 | cut -f 1)
size_mib=$(($(du -sm "$build" | cut -f 1) + tree_mib))
echo "$build/ and the source tree take $size_mib MiB. Copy both, and run scripts/gpu-check.sh there."
[ "$size_mib" -lt $most_mib ] || {
    echo "That is $most_mib MiB or more; try again after 'make clean'." >&2
    exit 1
}
