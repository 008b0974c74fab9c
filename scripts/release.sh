#!/bin/sh
# Builds target/dist/sinter-VERSION-SYSTEM.tar.gz and its checksum, and prints the archive's path.
#
#   scripts/release.sh [BINARY]
#
# With BINARY, packs that one in place of a release build.
set -eu

binary=${1:+$(cd "$(dirname "$1")" && pwd)/$(basename "$1")}
cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-target}
if [ -z "$binary" ]; then
    cargo build --release --locked --bin sinter
    binary=$target/release/sinter
fi

version=$("$binary" --version | cut -d ' ' -f 2)
name=sinter-$version-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/$name

mkdir -p "$root/bin" "$root/share/bash-completion/completions" "$root/share/zsh/site-functions" \
    "$root/share/fish/vendor_completions.d"
cp "$binary" "$root/bin/sinter"
"$binary" completions bash > "$root/share/bash-completion/completions/sinter"
"$binary" completions zsh > "$root/share/zsh/site-functions/_sinter"
"$binary" completions fish > "$root/share/fish/vendor_completions.d/sinter.fish"
"$binary" man "$root/share/man/man1"

# Only what is tracked, so that no state, key or output of an example that was run is packed.
git ls-files -z -- README.md 'LICENSE*' docs examples wit 'providers/sdk' > "$stage/files"
tar -c -f "$stage/files.tar" --null -T "$stage/files"
tar -x -f "$stage/files.tar" -C "$root"

scripts/licences.py "$root"

mkdir -p "$target/dist"
tar -c -z -f "$target/dist/$name.tar.gz" --owner=0 --group=0 -C "$stage" "$name"
(cd "$target/dist" && { sha256sum "$name.tar.gz" 2> /dev/null || shasum -a 256 "$name.tar.gz"; } > "$name.tar.gz.sha256")
echo "$target/dist/$name.tar.gz"
