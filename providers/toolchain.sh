# shellcheck shell=bash
# Source this to put the compiler that the committed components were built with first on PATH.
GUEST_RUST=1.96.0
# One level deeper than the other tools, so that its cargo is not among the programs that tests find.
GUEST_TOOLCHAIN=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/guest/rust-$GUEST_RUST

if [[ -x $GUEST_TOOLCHAIN/bin/cargo ]]; then
    export PATH=$GUEST_TOOLCHAIN/bin:$PATH
elif [[ ${GUEST_TOOLCHAIN_OPTIONAL:-} ]]; then
    :
elif rustup toolchain list 2>/dev/null | grep -q "^$GUEST_RUST"; then
    export RUSTUP_TOOLCHAIN=$GUEST_RUST
else
    echo "Rust $GUEST_RUST for WebAssembly is missing. Run .ci/install/providers.sh, or:" >&2
    echo "  rustup toolchain install $GUEST_RUST && rustup target add --toolchain $GUEST_RUST wasm32-unknown-unknown" >&2
    exit 1
fi
