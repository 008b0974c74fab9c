use sinter_sdk::prelude::*;

use crate::{DIGITS, Drawn, LOWERCASE, UPPERCASE, draw, length};

/// Heat's `OS::Heat::RandomString`. As there, the value is no secret, and is also the resource's reference.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-replace" = true, "examples" = [{"length": 12}, {"character_classes": [{"class": "digits"}]}]))]
#[schemars(extend("x-plan" = "on-change"))]
pub struct RandomString {
    /// Characters.
    #[serde(default = "length::<32>")]
    #[schemars(range(min = 1, max = 512))]
    pub length: usize,
    /// The classes to draw from, each a `class` and a `min`. By default letters and digits.
    character_classes: Option<Vec<Class>>,
    /// More characters to draw from, each a `sequence` and a `min`.
    character_sequences: Option<Vec<Sequence>>,
    /// One class, in Heat's older form.
    sequence: Option<Alphabet>,
    /// Change it to draw a new value.
    #[expect(dead_code, reason = "only the host compares it")]
    salt: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Class {
    #[serde(default)]
    class: Alphabet,
    #[serde(default = "length::<1>")]
    #[schemars(range(min = 1, max = 512))]
    min: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Sequence {
    #[schemars(length(min = 1))]
    sequence: String,
    #[serde(default = "length::<1>")]
    #[schemars(range(min = 1, max = 512))]
    min: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Alphabet {
    #[default]
    LettersDigits,
    Letters,
    Lowercase,
    Uppercase,
    Digits,
    HexDigits,
    OctDigits,
}

impl Alphabet {
    fn characters(self) -> String {
        match self {
            Self::LettersDigits => [LOWERCASE, UPPERCASE, DIGITS].concat(),
            Self::Letters => [LOWERCASE, UPPERCASE].concat(),
            Self::Lowercase => LOWERCASE.into(),
            Self::Uppercase => UPPERCASE.into(),
            Self::Digits => DIGITS.into(),
            Self::HexDigits => [DIGITS, "ABCDEF"].concat(),
            Self::OctDigits => DIGITS[..8].into(),
        }
    }
}

impl RandomString {
    /// Each alphabet, and the fewest characters to take from it.
    fn alphabets(&self) -> Result<Vec<(String, usize)>> {
        let classes =
            self.character_classes.iter().flatten().map(|class| (class.class.characters(), class.min));
        let implied = self.sequence.or(self.character_classes.is_none().then(Alphabet::default));
        let sequences =
            self.character_sequences.iter().flatten().map(|given| (given.sequence.clone(), given.min));
        let alphabets: Vec<_> =
            classes.chain(implied.map(|class| (class.characters(), 1))).chain(sequences).collect();
        match alphabets.iter().map(|(_, least)| least).sum::<usize>() {
            0 => Err(Failure::permanent("there are no characters to draw from").at("/character_classes")),
            least if least > self.length => {
                Err(Failure::permanent(format!("the classes and sequences need {least} characters"))
                    .at("/length"))
            }
            _ => Ok(alphabets),
        }
    }
}

impl Resource for RandomString {
    const NAME: &str = "String";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Drawn<String>;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let alphabets = self.alphabets()?;
        let alphabets: Vec<_> =
            alphabets.iter().map(|(alphabet, least)| (alphabet.as_str(), *least)).collect();
        let value = draw(self.length, &alphabets);
        Ok(State::new(&call.unique_name, Drawn { value: value.clone() }).with_reference(value).done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}

impl Planning for RandomString {
    fn plan(_: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        plan.known()?.map(|known| known.alphabets()).transpose()?;
        Ok(plan.propose(plan.changed()))
    }
}
