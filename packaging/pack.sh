#!/bin/sh
# Packs a build as a tarball or as a Debian package. For `make dist` and `make deb`.
# Usage: pack.sh tarball|deb BUILD VERSION
set -eu
umask 022
kind=$1 build=$2 version=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# stage DESTDIR PREFIX
stage() {
    DESTDIR=$1 PREFIX=$2 packaging/install.sh "$build"
    find "$1$2/bin" "$1$2/lib" -type f \( -name '*.so*' -o -perm -u+x \) -exec strip --strip-debug {} +
}

if [ "$kind" = tarball ]; then
    name=bsguard-$version-$(uname -m)
    stage "$work" "/$name"
    tar --create --gzip --owner=0 --group=0 --sort=name -f "$build/$name.tar.gz" -C "$work" "$name"
    echo "$build/$name.tar.gz"
    exit
fi

tree=$work/tree
stage "$tree" /usr
gzip -9n "$tree"/usr/share/man/man1/*
architecture=$(dpkg --print-architecture)
# dpkg-shlibdeps insists on a source tree. The workloads' CUDA libraries are the user's to bring.
mkdir "$work/debian" "$tree/DEBIAN"
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O tree/usr/bin/bsguard 2>/dev/null)
cat >"$tree/DEBIAN/control" <<EOF
Package: bsguard
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-bsguard maintainers}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: ${depends#shlibs:Depends=}, libunwind8
Section: devel
Priority: optional
Description: GPU memory guard and batch size finder for CUDA programs
 Preloaded into an unmodified CUDA program, libbsguard.so accounts its GPU
 memory, enforces a ceiling and injects out-of-memory errors. The bsguard
 command finds the largest batch that fits, on a real or a simulated GPU.
EOF
echo 'activate-noawait ldconfig' >"$tree/DEBIAN/triggers"
(cd "$tree" && find usr -type f -exec md5sum {} +) >"$tree/DEBIAN/md5sums"
dpkg-deb --root-owner-group -Zxz -z1 --build "$tree" "$build/bsguard_${version}_$architecture.deb" >/dev/null
echo "$build/bsguard_${version}_$architecture.deb"
