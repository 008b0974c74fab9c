//! Random values that are drawn once and then kept. Any change of a property draws a new one.

mod heat;
mod import;

use sinter_heap as _;
use sinter_sdk::prelude::*;
use sinter_sdk::random;

provider! { name: "random", types: [Password, Id, heat::RandomString] }

const LOWERCASE: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPERCASE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";

/// A secret of letters and digits. From three characters up it has a small letter, a capital and a digit.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-replace" = true, "examples" = [{"length": 20}, {"keepers": {"round": 2}}]))]
#[schemars(extend("x-secret-id" = true))]
struct Password {
    /// Characters.
    #[serde(default = "length::<32>")]
    #[schemars(range(min = 1, max = 4096))]
    length: usize,
    /// Any data. Change it to draw a new value.
    #[expect(dead_code, reason = "only the host compares it")]
    keepers: Option<Json>,
}

/// A value of hexadecimal digits that is no secret, for making names unique.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-replace" = true, "examples" = [{"length": 8}, {"keepers": {"round": 2}}]))]
struct Id {
    /// Characters.
    #[serde(default = "length::<16>")]
    #[schemars(range(min = 1, max = 4096))]
    length: usize,
    /// Any data. Change it to draw a new value.
    #[expect(dead_code, reason = "only the host compares it")]
    keepers: Option<Json>,
}

fn length<const N: usize>() -> usize {
    N
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Drawn<T> {
    /// The value that was drawn.
    #[schemars(extend("x-stable" = true))]
    value: T,
}

/// `length` characters, with at least so many of each alphabet and the rest from them all.
fn draw(length: usize, alphabets: &[(&str, usize)]) -> String {
    let distinct = |alphabet: &mut dyn Iterator<Item = char>| {
        let mut characters: Vec<char> = alphabet.collect();
        characters.sort_unstable();
        characters.dedup();
        characters
    };
    let pick = |characters: &[char]| characters[random::below(characters.len())];
    let mut drawn = Vec::with_capacity(length);
    for (alphabet, least) in alphabets {
        let characters = distinct(&mut alphabet.chars());
        drawn.extend((0..*least).map(|_| pick(&characters)));
    }
    let all = distinct(&mut alphabets.iter().flat_map(|(alphabet, _)| alphabet.chars()));
    drawn.resize_with(length, || pick(&all));
    for last in (1..length).rev() {
        drawn.swap(last, random::below(last + 1));
    }
    drawn.into_iter().collect()
}

impl Resource for Password {
    const NAME: &str = "Password";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Drawn<Secret>;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let least = usize::from(self.length >= 3);
        let value = draw(self.length, &[(LOWERCASE, least), (UPPERCASE, least), (DIGITS, least)]);
        let mut state = State::new(&call.unique_name, Drawn { value: value.into() });
        state.marks.set_secret("/value");
        Ok(state.done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}

impl Resource for Id {
    const NAME: &str = "Id";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Drawn<String>;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let value = draw(self.length, &[("0123456789abcdef", 0)]);
        Ok(State::new(&call.unique_name, Drawn { value: value.clone() }).with_reference(value).done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}
