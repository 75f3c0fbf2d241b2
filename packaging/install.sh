#!/bin/sh
# Copies a build to $DESTDIR$PREFIX, or takes it away again. For `make install` and `make uninstall`.
# Usage: install.sh BUILD | install.sh --remove
set -eu
umask 022

fail() {
    echo "install: $*" >&2
    exit 1
}

case $PREFIX in
\~/*) PREFIX=$HOME/${PREFIX#??} ;;
/*) ;;
*) fail "PREFIX must be an absolute path, not '$PREFIX'" ;;
esac
root=${DESTDIR:-}$PREFIX

# put MODE FOLDER FILE...
put() {
    mode=$1 folder=$root/$2
    shift 2
    mkdir -p "$folder"
    install -m "$mode" -t "$folder" "$@"
}

# Folders that hold only our files are replaced whole, so that an older version leaves nothing.
remove_own_folders() {
    rm -rf "$root/lib/bsguard" "$root/share/doc/bsguard"
}

if [ "$1" = --remove ]; then
    remove_own_folders
    rm -f "$root/bin/bsguard" "$root/lib/libbsguard.so" "$root/include/bsguard.h" \
        "$root/lib/pkgconfig/bsguard.pc" "$root/share/bash-completion/completions/bsguard"
    for page in "$root"/share/man/man1/bsguard*.1; do
        ! grep -qs '^\.TH bsguard.* "bsguard [0-9]' "$page" || rm "$page"
    done
else
    if ! mkdir -p "$root/bin" 2>/dev/null || [ ! -w "$root/bin" ]; then
        fail "cannot write to $root; use sudo, or PREFIX=\$HOME/.local"
    fi
    remove_own_folders
    put 755 bin "$1/bsguard"
    put 644 lib "$1/libbsguard.so"
    put 644 lib/bsguard "$1/libbsguard-torch.so" "$1/libbsguard-writes.so"
    put 755 lib/bsguard/workloads "$1"/obj/installed/*
    # Only here, where neither ldconfig nor the loader looks, can they not shadow a real driver.
    cp -RP "$1/sim" "$root/lib/bsguard/"
    (cd "$1" && find python -name '*.py' -o -name py.typed -o -name '*.txt') | while read -r file; do
        put 644 "lib/bsguard/${file%/*}" "$1/$file"
    done
    chmod -R u=rwX,go=rX "$root/lib/bsguard"
    put 644 include include/bsguard.h
    put 644 lib/pkgconfig "$1/bsguard.pc"
    put 644 share/man/man1 "$1"/man/*.1
    put 644 share/doc/bsguard README.md CHANGELOG.md
    put 644 share/doc/bsguard/docs docs/*.md
    cp -R examples "$root/share/doc/bsguard/"
    chmod -R u=rwX,go=rX "$root/share/doc/bsguard"
    install -D -m 644 "$1/completion.bash" "$root/share/bash-completion/completions/bsguard"
fi

[ -z "${DESTDIR:-}" ] || exit 0
# The loader's cache is what lets LD_PRELOAD=libbsguard.so work with no path.
PATH=$PATH:/sbin:/usr/sbin
[ "$(id -u)" -ne 0 ] || ldconfig
if [ "$1" = --remove ]; then
    echo "Removed bsguard from $root."
elif ldconfig -p | grep -qF "=> $root/lib/libbsguard.so"; then
    echo "Installed $root/bin/bsguard. LD_PRELOAD=libbsguard.so needs no path."
elif [ "$root" != "${root#*[ :]}" ]; then
    echo "Installed $root/bin/bsguard. LD_PRELOAD cannot hold this path, so use 'bsguard run'."
else
    echo "Installed $root/bin/bsguard. To preload by hand: LD_PRELOAD=$root/lib/libbsguard.so"
fi
if [ "$1" != --remove ] && ldd "$root/lib/bsguard/workloads/mlp" | grep -q 'not found'; then
    echo "Without --sim, the installed workloads need CUDA's libraries in LD_LIBRARY_PATH."
fi
