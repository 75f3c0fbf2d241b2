#!/bin/sh
# Adds to a build folder what gpu-check.sh needs beyond CUDA, glibc and Python. For `make gpu-bundle`.
# Usage: gpu-bundle.sh BUILD PYTHON
set -eu
build=$1 python=$2 most_mib=60

rm -rf "$build/bundle"
mkdir -p "$build/bundle/lib"

# Pure Python for 3.9, the oldest that the tests run on, so that any later one can import it too.
"$python" -m pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts \
    --only-binary :all: \
    --python-version 3.9 --platform any --target "$build/bundle/python" \
    pytest pytest-timeout nvidia-ml-py exceptiongroup tomli typing_extensions

unwind=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libunwind.so.8" { print $NF; exit }')
{ echo "$unwind" && ldd "$build/bsguard" "$unwind" | awk '$2 == "=>" { print $3 }'; } |
    grep -Ev '/lib(c|m|dl|rt|util|pthread|gcc_s)\.so' | sort -u |
    xargs cp -L -t "$build/bundle/lib"

# Not used there, and most of the folder: other builds (clang, sanitizers), objects and unit tests.
for objects in "$build"/*/obj; do
    [ ! -d "$objects" ] || rm -r "${objects%/obj}"
done
rm -rf "$build/obj" "$build/tests/unit"

size_mib=$(du -sm "$build" | cut -f 1)
echo "$build/ takes $size_mib MiB. Copy it with the source tree, and run scripts/gpu-check.sh there."
[ "$size_mib" -le $most_mib ] || {
    echo "That is more than $most_mib MiB; try again after 'make clean'." >&2
    exit 1
}
