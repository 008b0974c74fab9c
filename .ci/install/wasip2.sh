#!/usr/bin/env bash
# Installs a Rust compiler for wasm32-wasip2, which conda-forge lacks.
#
# The packages are Debian 13's. They are unpacked into a folder of their own, and run with their own C library.
set -euo pipefail
prefix=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/guest/wasip2
[[ ! -x $prefix/bin/rustc ]] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work"/{lists/partial,cache/archives/partial,none} "$prefix"/{bin,root}
touch "$work/status"
for suite in trixie trixie-backports; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $suite main"
done >"$work/sources.list"
options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache"
    -o APT::Sandbox::User="$(id -un)")
apt-get "${options[@]}" update
linker=$(apt-cache "${options[@]}" -t trixie-backports depends libstd-rust-dev-wasm32 | grep -om1 'lld-[0-9]*')
apt-get "${options[@]}" -t trixie-backports install --yes --download-only --no-install-recommends \
    libstd-rust-dev-wasm32 rustc wasi-libc "$linker"
for package in "$work"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$prefix/root"
done

root=$prefix/root
rm -rf "$root"/usr/{share,include,libexec,lib/gcc} "$root"/usr/lib/rustlib/wasm32-{unknown*,wasip1*}
libraries=$root/usr/lib/$(uname -m)-linux-gnu
wrap() {
    printf '#!/bin/sh\nexec "%s" --library-path "%s" %s "$@"\n' "$(echo "$libraries"/ld-linux*)" "$libraries" "$2" >"$prefix/bin/$1"
    chmod +x "$prefix/bin/$1"
}
wrap wasm-ld "--argv0 wasm-ld '$root/usr/lib/llvm-${linker#lld-}/bin/lld'"
wrap rustc "'$root/usr/bin/rustc' --sysroot '$root/usr'"
