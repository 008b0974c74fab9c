use sinter_sdk::testing;

use super::*;

#[test]
fn a_greeting_names_its_addressee() {
    let greeting = Greeting { name: "world".into(), greeting: hello() };
    let state = testing::done(greeting.create(&testing::call(Empty {})));
    assert_eq!(state.attributes.message, "Hello, world!");
}
