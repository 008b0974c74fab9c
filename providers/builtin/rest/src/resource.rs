use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;

use crate::api::{Api, Config, document};
use crate::document::{field, merge_patch, pointer, project, same, text};
use crate::watch::{self, Step, Unseen};
use crate::{create, job};

/// An object that is created by a POST to `path`, and then lives at `path/ID`. Its reference is the bare id.
#[derive(Deserialize, JsonSchema)]
pub struct Rest {
    /// The collection, below `base_url`.
    #[schemars(extend("x-replace" = true))]
    pub path: String,
    /// What is sent to create or update the object.
    #[serde(default = "no_fields")]
    pub body: Json,
    /// The field that holds an object's id. If `body` has it, the id is the client's choice.
    #[serde(default = "id_field")]
    pub id_field: String,
    /// An id of the client's choice that is not part of `body`.
    #[schemars(extend("type" = ["string", "integer", "null"], "x-replace" = true))]
    id: Option<Json>,
    /// The object is read until its `field` `equals` a value.
    pub ready_when: Option<Condition>,
    /// The operation fails if the object's `field` `equals` a value.
    pub failed_when: Option<Condition>,
    /// Fields of `body` whose change needs a new object.
    #[expect(dead_code, reason = "a plan reads it by name, as other properties may be unknown")]
    replace_on: Option<Vec<String>>,
    /// `POST` to `path`, or `PUT` to `path/ID`. By default `PUT` if the property `id` is given.
    create_method: Option<CreateMethod>,
    /// `PATCH` sends a JSON merge patch.
    #[serde(default)]
    update_method: UpdateMethod,
    /// A field of `body`, or a list of them, by which the object of an interrupted create is found in `GET path`.
    #[schemars(extend("type" = ["string", "array", "null"], "items" = {"type": "string"}, "minItems" = 1))]
    pub find_by: Option<Json>,
    /// Lists in `body` whose order matters. Any other list has not drifted if it has the same items.
    ordered: Option<Vec<String>>,
}

fn no_fields() -> Json {
    json!({})
}

fn id_field() -> String {
    "id".into()
}

#[derive(Deserialize, JsonSchema)]
pub struct Condition {
    /// A field's name, or a path such as `status.phase`.
    field: String,
    /// A value, or a list of values of which any will do.
    equals: Json,
}

impl Condition {
    pub fn holds(&self, object: &Json) -> bool {
        let actual = field(object, &self.field).unwrap_or(&Json::Null);
        same(actual, &self.equals)
            || self.equals.as_array().is_some_and(|any| any.iter().any(|it| same(actual, it)))
    }

    pub fn describe(&self, object: &Json) -> String {
        format!("{} is {}", self.field, field(object, &self.field).unwrap_or(&Json::Null))
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum CreateMethod {
    Post,
    Put,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum UpdateMethod {
    #[default]
    Put,
    Patch,
    Post,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The object, as the API last gave it.
    pub response: Json,
}

impl Rest {
    pub fn chosen_id(&self) -> Option<String> {
        self.id.as_ref().or_else(|| field(&self.body, &self.id_field)).and_then(text)
    }

    pub fn create_method(&self) -> CreateMethod {
        self.create_method.unwrap_or(if self.id.is_some() { CreateMethod::Put } else { CreateMethod::Post })
    }

    /// The fields that `find_by` names, with their values.
    pub fn wanted(&self) -> Result<Vec<(&str, &Json)>> {
        let names =
            self.find_by.iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let missing = |name| Failure::permanent(format!("`body` has no field `{name}`")).at("/find_by");
        names
            .filter_map(Json::as_str)
            .map(|name| Ok((name, field(&self.body, name).ok_or_else(|| missing(name))?)))
            .collect()
    }

    fn send_delete(&self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        let api = Api::new(call, self);
        let response = api.change("DELETE", api.url(api.bare(&state.id))?, &call.key).send()?;
        if response.is_gone() {
            // An object that is too new to be found would appear after its record has gone.

            return Ok(match state.private::<Unseen>()?.and_then(Deadline::remaining) {
                Some(_) if !call.uncertain => {
                    state.pending().checkpoint(&Step::Delete).note("not found yet").into()
                }
                _ => Progress::Deleted,
            });
        }
        let response = response.success()?;
        let state = state.with_private(&Unseen::None);
        match job::location(&api, &response) {
            Some(url) => Ok(watch::job(call, url, Some(state), &response)),
            None => watch::until_gone(&api, state),
        }
    }
}

impl Resource for Rest {
    const NAME: &str = "Resource";
    const REPEATABLE_CREATE: bool = true;
    type Config = Config;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        create::begin(&Api::new(call, &self), call)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        let api = Api::new(call, &self);
        let id = api.bare(&old.state.id);
        let (method, body) = match self.update_method {
            UpdateMethod::Put => ("PUT", &self.body),
            UpdateMethod::Post => ("POST", &self.body),
            UpdateMethod::Patch => ("PATCH", &merge_patch(&old.properties.body, &self.body)),
        };
        let response = api.change(method, api.url(id)?, &call.key).json(body).send()?;
        if response.is_gone() {
            return Err(Failure::needs_replacement(format!("{} is gone", old.state.id)));
        }
        let response = response.success()?;
        match job::location(&api, &response) {
            Some(url) => Ok(watch::job(call, url, Some(old.state), &response)),
            None => watch::answered(&api, call, id, &response, false),
        }
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        self.send_delete(call, state)
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let api = Api::new(call, &self);
        match check.checkpoint()? {
            Step::Send(lookups) => create::resume(&api, call, lookups),
            Step::Search { strangers, until } => create::search(&api, call, strangers, until),
            Step::Job { url, grace } => watch::until_job_ends(&api, call, check, url, grace),
            Step::Ready => watch::until_ready(&api, check.take_state()?),
            Step::Delete => self.send_delete(call, check.take_state()?),
            Step::Gone => watch::until_gone(&api, check.take_state()?),
        }
    }
}

impl Planning for Rest {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let known = plan.known()?;
        if let Some(rest) = &known {
            rest.wanted()?;
            if matches!(rest.create_method(), CreateMethod::Put) && rest.chosen_id().is_none() {
                return Err(Failure::permanent("PUT needs an id: give `id`, or put it in `body`")
                    .at("/create_method"));
            }
        }
        let in_body = |name: &String| match plan.raw("body").and_then(|body| body.get(name)) {
            Some(_) => sinter_sdk::pointer_to("/body", name),
            None => format!("/body{}", pointer(name)),
        };
        let mut immutable: Vec<_> =
            plan.get::<Vec<String>>("replace_on").iter().flatten().map(in_body).collect();
        immutable.push("/path".into());

        // An id of the client's choice is the object's name: another is another object, and the same is taken.
        let rest = plan.partial()?;
        let chosen = rest.as_ref().and_then(Rest::chosen_id);
        let is_same = chosen.is_some() && plan.old.as_ref().is_some_and(|old| old.state.reference == chosen);
        let was_chosen = plan.old.as_ref().is_some_and(|old| old.properties.chosen_id().is_some());
        if !is_same && (chosen.is_some() || (was_chosen && !context.marks.is_known(""))) {
            immutable.extend(["/id".into(), in_body(&plan.get("id_field").unwrap_or_else(id_field))]);
        }
        Ok(plan.propose(immutable).delete_first(is_same && !plan.changes("/path")))
    }
}

impl Reading for Rest {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let rest = lookup.properties()?;
        let api = Api::new(context, &rest);
        let id = api.bare(&lookup.id);
        Ok(api.get(id)?.map(|response| {
            let object = document(&response);
            let body = project(&rest.body, &object, "", rest.ordered.as_deref().unwrap_or_default());
            Observed::new(api.state(id, object)).found("body", body)
        }))
    }
}
