//! What the first word of a reference stands for.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use sinter_model::Diagnostic;

use crate::ir::{EACH, Expression, Form, Intrinsic, Step, unknown_name};
use crate::syntax::{Node, Position};

pub(in crate::frontend) const PARAMS: &str = "params";
pub(in crate::frontend) const LOCALS: &str = "locals";
pub(in crate::frontend) const DATA: &str = "data";

pub(super) const LITERAL_HINT: &str =
    "write `${params.NAME}` or `${RESOURCE.ATTRIBUTE}`, or `$${` for a literal `${`";

/// Any word that is not given a meaning here is a resource's name.
#[derive(Clone, Copy)]
pub(in crate::frontend) struct Names<'a> {
    pub is_resource: &'a dyn Fn(&str) -> bool,
    /// Whether the resource or look-up has `for_each`.
    pub is_loop: &'a dyn Fn(&str) -> bool,
    /// Whether each local depends on a resource. `None` if the template has no such section.
    pub locals: Option<&'a IndexMap<Arc<str>, bool>>,
    /// `None` if the template has no `data` section.
    pub look_ups: Option<&'a BTreeMap<&'a str, &'a Node>>,
    pub each: Each<'a>,
    /// What is being read, if that must be known before any resource converges.
    pub early: Option<&'static str>,
}

/// What `each` stands for.
#[derive(Clone, Copy)]
pub(in crate::frontend) enum Each<'a> {
    Nothing,
    Entry,
    /// Its value is the member of this loop that has its key, and is read only as far as it is used.
    Member(&'a str),
}

/// A look-up's name among the resources.
pub(in crate::frontend) fn look_up_name(written: &str) -> Arc<str> {
    format!("{DATA}.{written}").into()
}

impl Names<'_> {
    pub const NONE: Names<'static> = Names {
        is_resource: &|_| false,
        is_loop: &|_| false,
        locals: None,
        look_ups: None,
        each: Each::Nothing,
        early: None,
    };

    /// Whether it refers to a resource, in any branch, itself or through a local.
    pub fn is_late(&self, expression: &Expression) -> bool {
        let mut is_late = false;
        expression.walk(&mut |part| match part.form {
            Form::Local(index) => is_late |= self.locals.is_some_and(|locals| locals[index]),
            _ => is_late |= part.reads_resource(),
        });
        is_late
    }

    /// The caller places a fault.
    pub(super) fn reference(
        &self,
        root: &str,
        at: Position,
        mut steps: Vec<Step>,
    ) -> Result<Expression, Diagnostic> {
        let needs_name = || Diagnostic::new(format!("`{root}` needs a `.` and a name"));
        let first = steps.first().and_then(Step::key).and_then(Expression::as_text).cloned();
        let form = match (root, self.locals) {
            (EACH, _) if let Each::Member(of) = self.each => match first.as_deref() {
                Some("key") => Form::Variable(EACH.into()),
                Some("value") => {
                    steps[0] = Step::Key(each_key(at));
                    self.resource(of, at, &mut steps)?
                }
                _ => {
                    let form = self.resource(of, at, &mut vec![Step::Key(each_key(at))])?;
                    let fields = [("key", each_key(at)), ("value", Expression { at, form })];
                    Form::Map(fields.map(|(name, it)| (Expression::literal(at, name.into()), it)).into())
                }
            },
            (EACH, _) if matches!(self.each, Each::Entry) => Form::Variable(EACH.into()),
            (DATA, _) if let Some(look_ups) = self.look_ups => {
                let name = first.ok_or_else(needs_name)?;
                if !look_ups.contains_key(&*name) {
                    let fault = Diagnostic::new(format!("unknown look-up `{name}`"));
                    return Err(fault.suggesting(&name, look_ups.keys().copied()));
                }
                steps.remove(0);
                self.resource(&look_up_name(&name), at, &mut steps)?
            }
            (LOCALS, Some(locals)) => {
                let name = &first.ok_or_else(needs_name)?;
                let Some((index, _, is_late)) = locals.get_full(name) else {
                    return Err(unknown_name("local", name, locals.keys()));
                };
                if let Some(what) = self.early.filter(|_| *is_late) {
                    return Err(Diagnostic::new(format!(
                        "{what} cannot refer to a resource, and local `{name}` does"
                    )));
                }
                steps.remove(0);
                Form::Local(index)
            }
            (PARAMS, _) if !matches!(steps.first(), Some(Step::Key(_))) => return Err(needs_name()),
            (PARAMS, _) => path(Intrinsic::Parameter, None, at, &mut steps),
            _ if self.early.is_some() && !(self.is_resource)(root) => {
                let hint = hint(root, self.locals.is_some(), None);
                return Err(Diagnostic::new(format!("unknown name `{root}`")).with_hint(hint));
            }
            _ => self.resource(root, at, &mut steps)?,
        };
        Ok(Expression { at, form }.followed_by(steps))
    }

    fn resource(&self, name: &str, at: Position, steps: &mut Vec<Step>) -> Result<Form, Diagnostic> {
        match self.early {
            Some(what) => Err(Diagnostic::new(format!("{what} cannot refer to a resource"))
                .with_hint("a resource's or output's own `condition` can, and so can `${… ? … : …}`")),
            None if matches!(steps.first(), Some(Step::Splat { .. })) && (self.is_loop)(name) => Err(
                Diagnostic::new(format!("`{name}` has `for_each`, so it is a map, and `[*]` needs a list"))
                    .with_hint(format!("write `values({name})[*]`")),
            ),
            None => Ok(path(Intrinsic::Attribute, Some(Expression::literal(at, name.into())), at, steps)),
        }
    }
}

fn each_key(at: Position) -> Expression {
    let key = Step::Key(Expression::literal(at, "key".into()));
    Expression { at, form: Form::Variable(EACH.into()) }.followed_by(vec![key])
}

/// Takes the steps before the first splat as its keys.
fn path(function: Intrinsic, name: Option<Expression>, at: Position, steps: &mut Vec<Step>) -> Form {
    let count = steps.iter().take_while(|step| matches!(step, Step::Key(_))).count();
    let keys =
        steps.drain(..count).filter_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
    Form::Intrinsic(
        function,
        Box::new(Expression { at, form: Form::List(name.into_iter().chain(keys).collect()) }),
    )
}

/// For a word that stands where a resource's name does, and is none.
pub(in crate::frontend) fn hint(word: &str, has_locals: bool, nearest: Option<&str>) -> String {
    let meant = match word {
        "var" | "parameters" => Some(PARAMS),
        "local" if has_locals => Some(LOCALS),
        "local" | LOCALS => return "`${locals.NAME}` needs a `locals` section".into(),
        DATA => return "`${data.NAME}` needs a `data` section".into(),
        EACH | "count" => return "a resource with `for_each` has `${each.key}` and `${each.value}`".into(),
        _ if nearest.is_some_and(|it| it.eq_ignore_ascii_case(word)) => nearest,
        "path" => return "a file's name starts at the template's folder: leave out `${path.module}/`".into(),
        "module" | "resource" | "resources" => {
            return format!("leave out `{word}.`, and start with the name");
        }
        "terraform" => return "the stack's name is `${params[\"OS::stack_name\"]}`".into(),
        // As a shell's variables are.
        _ if !word.contains(char::is_lowercase) && word.contains(char::is_uppercase) => None,
        _ => nearest.or_else(|| sinter_model::nearest(word, [PARAMS, LOCALS])),
    };
    meant.map_or_else(|| LITERAL_HINT.into(), |meant| format!("did you mean `{meant}`?"))
}
