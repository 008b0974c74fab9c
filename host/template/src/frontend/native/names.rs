//! What the first word of a reference stands for.

use std::sync::Arc;

use indexmap::IndexMap;
use sinter_model::Diagnostic;

use crate::ir::{EACH, Expression, Form, Intrinsic, Step};
use crate::syntax::Position;

pub(in crate::frontend) const PARAMS: &str = "params";
pub(in crate::frontend) const LOCALS: &str = "locals";

pub(super) const LITERAL_HINT: &str =
    "write `${params.NAME}` or `${RESOURCE.ATTRIBUTE}`, or `$${` for a literal `${`";

/// Any word that is not given a meaning here is a resource's name.
#[derive(Clone, Copy)]
pub(in crate::frontend) struct Names<'a> {
    pub is_resource: &'a dyn Fn(&str) -> bool,
    /// Whether each local depends on a resource. `None` if the template has no such section.
    pub locals: Option<&'a IndexMap<Arc<str>, bool>>,
    /// It is in a resource that has `for_each`.
    pub has_each: bool,
    /// What is being read, if that must be known before any resource converges.
    pub early: Option<&'static str>,
}

impl Names<'_> {
    pub const NONE: Names<'static> =
        Names { is_resource: &|_| false, locals: None, has_each: false, early: None };

    /// The caller places a fault.
    pub(super) fn reference(
        &self,
        root: &str,
        at: Position,
        mut steps: Vec<Step>,
    ) -> Result<Expression, Diagnostic> {
        let needs_name = || Diagnostic::new(format!("`{root}` needs a `.` and a name"));
        let form = match (root, self.locals) {
            (EACH, _) if self.has_each => Form::Variable(EACH.into()),
            (LOCALS, Some(locals)) => {
                let Some(Step::Key(key)) = steps.first() else { return Err(needs_name()) };
                let name = key.as_text().ok_or_else(needs_name)?;
                let Some((index, _, is_late)) = locals.get_full(name) else {
                    return Err(Diagnostic::new(format!("unknown local `{name}`"))
                        .suggesting(name, locals.keys().map(|it| &**it)));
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
            (PARAMS, _) => look_up(Intrinsic::Parameter, None, at, &mut steps),
            _ => match self.early {
                Some(_) if !(self.is_resource)(root) => {
                    let hint = hint(root, self.locals.is_some(), None);
                    return Err(Diagnostic::new(format!("unknown name `{root}`")).with_hint(hint));
                }
                Some(what) => return Err(Diagnostic::new(format!("{what} cannot refer to a resource"))),
                None => {
                    look_up(Intrinsic::Attribute, Some(Expression::literal(at, root.into())), at, &mut steps)
                }
            },
        };
        Ok(Expression { at, form }.followed_by(steps))
    }
}

/// Takes the steps before the first splat as its keys.
fn look_up(function: Intrinsic, name: Option<Expression>, at: Position, steps: &mut Vec<Step>) -> Form {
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
        EACH | "count" => return "a resource with `for_each` has `${each.key}` and `${each.value}`".into(),
        _ => nearest.or_else(|| sinter_model::nearest(word, [PARAMS, LOCALS])),
    };
    meant.map_or_else(|| LITERAL_HINT.into(), |meant| format!("did you mean `{meant}`?"))
}
