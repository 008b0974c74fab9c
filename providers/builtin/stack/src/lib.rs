//! Nested stacks, groups and chains. The host runs each child stack; this provider only says what is in it.

mod chain;
mod group;
mod members;
mod nested;
mod outputs;
mod placeholder;
mod stack;

use sinter_heap as _;

sinter_sdk::provider! {
    name: "stack",
    needs: { child_stacks: "the providers that its child stacks use" },
    types: [stack::Stack, stack::HeatStack, group::Group, chain::Chain],
    data: [outputs::Outputs],
}
