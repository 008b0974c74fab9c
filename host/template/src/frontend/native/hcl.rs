//! From HCL's expressions and text templates to the IR.

use std::ops::Range;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{self, BinaryOperator, Expression as Hcl, ObjectKey, TraversalOperator, UnaryOperator};
use hcl_edit::parser;
use hcl_edit::template::{Directive, Element, Strip};
use sinter_model::{Diagnostic, Value, limits};

use super::names::Names;
use crate::ir::{Arithmetic, Expression, For, Form, FunctionCall, Operator, Step, decimal};
use crate::syntax::{Document, Position};

/// A byte offset, and what is wrong there.
pub(super) type SyntaxError = (usize, String);

/// Parentheses let it run over several lines, and shift each offset by one.
fn parse_enclosed(text: &str, closing: &str) -> Result<Hcl, SyntaxError> {
    let enclosed = format!("({text}{closing}");
    let error =
        |offset: usize, reason: &str| (text.floor_char_boundary(offset.saturating_sub(1)), reason.to_owned());
    match parser::parse_expr(&enclosed) {
        Ok(Hcl::Parenthesis(whole)) => Ok(whole.into_inner()),
        Ok(_) => Err(error(0, "a `)` has no `(`")),
        Err(fault) => Err(error(fault.location().offset(), fault.message())),
    }
}

pub(super) fn parse_whole(text: &str) -> Result<Hcl, SyntaxError> {
    if text.len() > limits::EXPRESSION_BYTES { Err(too_long()) } else { parse_enclosed(text, "\n)") }
}

fn too_long() -> SyntaxError {
    (0, format!("it is longer than the limit of {} KiB", limits::EXPRESSION_BYTES >> 10))
}

/// The expression that `text` starts with, and the offset of the `}` after it. `None` if the text ends
/// first. Only the parser can tell which `}` that is: it is the place at which it stops.
pub(super) fn parse_to_brace(text: &str) -> Result<Option<(Hcl, usize)>, SyntaxError> {
    let window = &text[..text.floor_char_boundary(limits::EXPRESSION_BYTES)];
    let (end, reason) = parse_enclosed(window, "").err().unwrap_or_else(|| (window.len(), String::new()));
    match &window[end..] {
        rest if rest.starts_with('}') => Ok(Some((parse_whole(&text[..end])?, end))),
        rest if !rest.contains('}') && window.len() < text.len() => Err(too_long()),
        rest if !rest.contains('}') => Ok(None),
        rest if rest.trim_start().starts_with(['+', '-', '*', '/', '%', '<', '>']) => Err((end, reason)),
        // It would ask for the parenthesis that nobody wrote.
        _ if parse_whole(&text[..end]).is_ok() => Err((end, "expected an operator or `}`".to_owned())),
        _ => Err((end, reason)),
    }
}

/// A value that is written out.
pub(super) fn constant(written: &Hcl) -> Option<Value> {
    Some(match written {
        Hcl::Null(_) => Value::Null,
        Hcl::Bool(flag) => Value::Bool(*flag.value()),
        Hcl::String(text) => text.as_str().into(),
        Hcl::Number(number) => {
            Value::Number(decimal::spell(&decimal::parse(&number.as_repr()?.replace([' ', '\t'], ""))?))
        }
        Hcl::Array(items) => Value::list(items.iter().map(constant).collect::<Option<Vec<_>>>()?),
        Hcl::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| match key {
                ObjectKey::Ident(key) => Some((key.as_str(), constant(value.expr())?)),
                ObjectKey::Expression(key) => Some((key.as_str()?, constant(value.expr())?)),
            });
            Value::map(entries.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// A file for `templatefile`, in which every name is a variable.
pub(crate) fn text_template(document: &Document) -> Result<Expression, Diagnostic> {
    let text = document.text();
    if text.len() > limits::TEXT_TEMPLATE_BYTES {
        return Err(Diagnostic::new(format!(
            "the template is larger than the limit of {} KiB",
            limits::TEXT_TEMPLATE_BYTES >> 10
        )));
    }
    let positions = document.positions();
    let locate =
        |offset: usize| positions.get(offset).or(positions.last()).copied().unwrap_or(Position::START);
    let template = parser::parse_template(text).map_err(|fault| {
        let offset = fault.location().offset();
        let fault = document.error(locate(offset), format!("invalid template: {}", fault.message()));
        match text.get(offset..).is_some_and(|rest| rest.starts_with("%{")) {
            true => fault.with_hint(
                "`if` needs its `%{ endif }`, and `for` its `%{ endfor }`; `%%{` is a literal `%{`",
            ),
            false => fault.with_hint("`$${` is a literal `${`, and `%%{` a literal `%{`"),
        }
    })?;
    let mut lowering = Lowering { document, locate: &locate, names: None, variables: Vec::new(), depth: 0 };
    lowering.quoted(template.iter().collect(), Reach::Line, Position::START)
}

pub(super) struct Lowering<'a> {
    pub document: &'a Document,
    /// From an offset in what was parsed.
    pub locate: &'a dyn Fn(usize) -> Position,
    /// `None` if every name is a variable.
    pub names: Option<Names<'a>>,
    /// Those of the loops that it is in.
    pub variables: Vec<Arc<str>>,
    pub depth: usize,
}

type Lowered<T = Expression> = Result<T, Diagnostic>;

impl Lowering<'_> {
    fn at(&self, span: Option<Range<usize>>) -> Position {
        (self.locate)(span.map_or(0, |span| span.start))
    }

    pub fn lower(&mut self, written: &Hcl) -> Lowered {
        let at = self.at(written.span());
        if self.depth >= limits::DATA_DEPTH {
            return Err(self.document.error(
                at,
                format!("the expression nests deeper than the limit of {} levels", limits::DATA_DEPTH),
            ));
        }
        self.depth += 1;
        let lowered = self.nested(written, at);
        self.depth -= 1;
        lowered
    }

    fn nested(&mut self, written: &Hcl, at: Position) -> Lowered {
        let form = match written {
            Hcl::Null(_) | Hcl::Bool(_) | Hcl::String(_) | Hcl::Number(_) => Form::Literal(
                constant(written)
                    .ok_or_else(|| self.document.error(at, "this number has too many digits"))?,
            ),
            Hcl::Array(items) => Form::List(self.all(items.iter())?),
            Hcl::Object(entries) => Form::Map(
                entries.iter().map(|(key, value)| self.entry(key, value.expr())).collect::<Lowered<_>>()?,
            ),
            Hcl::StringTemplate(template) => return self.quoted(template.iter().collect(), Reach::All, at),
            Hcl::HeredocTemplate(it) => return self.quoted(it.template.iter().collect(), Reach::Line, at),
            Hcl::Parenthesis(inner) => return self.lower(inner.inner()),
            Hcl::Variable(name) => return self.reference(name.as_str(), at, Vec::new()),
            Hcl::Traversal(traversal) => return self.traversal(traversal, at),
            Hcl::Conditional(it) => self.conditional(it)?,
            Hcl::FuncCall(call) => self.call(call)?,
            Hcl::UnaryOp(unary) => self.unary(unary, at)?,
            Hcl::BinaryOp(binary) => return self.binary(binary),
            Hcl::ForExpr(it) => self.for_expression(it)?,
        };
        Ok(Expression { at, form })
    }

    fn all<'e>(&mut self, written: impl Iterator<Item = &'e Hcl>) -> Lowered<Box<[Expression]>> {
        written.map(|it| self.lower(it)).collect()
    }

    fn entry(&mut self, key: &ObjectKey, value: &Hcl) -> Lowered<(Expression, Expression)> {
        let value = self.lower(value)?;
        let key = match key {
            ObjectKey::Ident(name) => Expression::literal(value.at, name.as_str().into()),
            ObjectKey::Expression(Hcl::Null(_)) => Expression::literal(value.at, "null".into()),
            ObjectKey::Expression(key) => self.lower(key)?,
        };
        Ok((key, value))
    }

    fn conditional(&mut self, it: &expr::Conditional) -> Lowered<Form> {
        Ok(Form::Conditional(Box::new([
            self.lower(&it.cond_expr)?,
            self.lower(&it.true_expr)?,
            self.lower(&it.false_expr)?,
        ])))
    }

    fn call(&mut self, call: &expr::FuncCall) -> Lowered<Form> {
        let words: Vec<_> =
            call.name.namespace.iter().chain([&call.name.name]).map(|word| word.as_str()).collect();
        let (name, arguments) = (words.join("::").into(), self.all(call.args.iter())?);
        Ok(Form::Call(Box::new(FunctionCall { name, arguments, spreads_last: call.args.expand_final() })))
    }

    fn unary(&mut self, unary: &expr::UnaryOp, at: Position) -> Lowered<Form> {
        let operand = self.lower(&unary.expr)?;
        Ok(match unary.operator.value() {
            UnaryOperator::Not => Form::Not(Box::new(operand)),
            UnaryOperator::Neg => {
                let zero = Expression::literal(at, Value::Number(0.into()));
                Form::Binary(Operator::Arithmetic(Arithmetic::Subtract), Box::new([zero, operand]))
            }
        })
    }

    /// It is placed at its operator.
    fn binary(&mut self, binary: &expr::BinaryOp) -> Lowered {
        use std::cmp::Ordering;
        let operator = match binary.operator.value() {
            BinaryOperator::Eq => Operator::Equal(true),
            BinaryOperator::NotEq => Operator::Equal(false),
            BinaryOperator::Less => Operator::Compare(Ordering::is_lt),
            BinaryOperator::LessEq => Operator::Compare(Ordering::is_le),
            BinaryOperator::Greater => Operator::Compare(Ordering::is_gt),
            BinaryOperator::GreaterEq => Operator::Compare(Ordering::is_ge),
            BinaryOperator::Plus => Operator::Arithmetic(Arithmetic::Add),
            BinaryOperator::Minus => Operator::Arithmetic(Arithmetic::Subtract),
            BinaryOperator::Mul => Operator::Arithmetic(Arithmetic::Multiply),
            BinaryOperator::Div => Operator::Arithmetic(Arithmetic::Divide),
            BinaryOperator::Mod => Operator::Arithmetic(Arithmetic::Remainder),
            BinaryOperator::And => Operator::Logic { decisive: false },
            BinaryOperator::Or => Operator::Logic { decisive: true },
        };
        let operands = Box::new([self.lower(&binary.lhs_expr)?, self.lower(&binary.rhs_expr)?]);
        Ok(Expression { at: self.at(binary.operator.span()), form: Form::Binary(operator, operands) })
    }

    fn reference(&self, root: &str, at: Position, steps: Vec<Step>) -> Lowered {
        match self.names.filter(|_| !self.variables.iter().any(|variable| &**variable == root)) {
            Some(names) => names.reference(root, at, steps).map_err(|fault| self.document.place(at, fault)),
            None => Ok(Expression { at, form: Form::Variable(root.into()) }.followed_by(steps)),
        }
    }

    fn traversal(&mut self, traversal: &expr::Traversal, at: Position) -> Lowered {
        let mut steps = Vec::new();
        for (index, operator) in traversal.operators.iter().enumerate() {
            let (at, rest) = (self.at(operator.span()), &traversal.operators[index + 1..]);
            steps.push(match operator.value() {
                TraversalOperator::GetAttr(name) => Step::Key(Expression::literal(at, name.as_str().into())),
                TraversalOperator::LegacyIndex(index) => {
                    Step::Key(Expression::literal(at, index.value().to_string().as_str().into()))
                }
                TraversalOperator::Index(key) => Step::Key(self.lower(key)?),
                TraversalOperator::FullSplat(_) => Step::Splat { steps: rest.len() },
                TraversalOperator::AttrSplat(_) => {
                    let is_name = |it: &TraversalOperator| {
                        matches!(it, TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    Step::Splat { steps: rest.iter().take_while(|it| is_name(it.value())).count() }
                }
            });
        }
        match &traversal.expr {
            Hcl::Variable(root) => self.reference(root.as_str(), at, steps),
            other => Ok(self.lower(other)?.followed_by(steps)),
        }
    }

    /// A loop whose item is still null, with its variables in scope until [`Lowering::leave`].
    fn enter(&mut self, key: Option<&str>, value: &str, collection: &Hcl) -> Lowered<Box<For>> {
        let collection = self.lower(collection)?;
        let (key_variable, variable) = (key.map(Arc::<str>::from), Arc::<str>::from(value));
        if key == Some(value) {
            return Err(self
                .document
                .error(collection.at, format!("the key and the value are both called `{value}`")));
        }
        self.variables.extend(key_variable.iter().chain([&variable]).cloned());
        let item = Expression::literal(collection.at, Value::Null);
        Ok(Box::new(For { key_variable, variable, collection, filter: None, key: None, item, groups: false }))
    }

    fn leave(&mut self, finished: Box<For>) -> Form {
        self.variables.truncate(self.variables.len() - 1 - usize::from(finished.key_variable.is_some()));
        Form::For(finished)
    }

    fn for_expression(&mut self, written: &expr::ForExpr) -> Lowered<Form> {
        let intro = &written.intro;
        let mut lowered = self.enter(
            intro.key_var.as_ref().map(|it| it.as_str()),
            intro.value_var.as_str(),
            &intro.collection_expr,
        )?;
        lowered.key = written.key_expr.as_ref().map(|key| self.lower(key)).transpose()?;
        lowered.item = self.lower(&written.value_expr)?;
        lowered.filter = written.cond.as_ref().map(|filter| self.lower(&filter.expr)).transpose()?;
        lowered.groups = written.grouping;
        Ok(self.leave(lowered))
    }

    /// One that is just an interpolation keeps that value's type.
    fn quoted(&mut self, elements: Vec<&Element>, reach: Reach, at: Position) -> Lowered {
        match elements[..] {
            [Element::Interpolation(only)] => self.lower(&only.expr),
            _ => self.text(elements, (Strip::None, Strip::None), reach, at),
        }
    }

    /// `around` has the `~` of the directives before and after the elements.
    fn text(
        &mut self,
        elements: Vec<&Element>,
        around: (Strip, Strip),
        reach: Reach,
        at: Position,
    ) -> Lowered {
        let mut pieces = Vec::new();
        for (index, element) in elements.iter().enumerate() {
            pieces.push(match element {
                Element::Interpolation(it) => self.lower(&it.expr)?,
                Element::Directive(directive) => self.directive(directive, reach, self.at(element.span()))?,
                Element::Literal(text) => {
                    let before = index.checked_sub(1).map_or(around.0, |it| strips(elements[it]).1);
                    let after = elements.get(index + 1).map_or(around.1, |it| strips(it).0);
                    Expression::literal(
                        at,
                        stripped(text.as_str(), reach, before.strip_end(), after.strip_start())
                            .as_str()
                            .into(),
                    )
                }
            });
        }
        Ok(Expression { at, form: Form::Template(pieces.into()) })
    }

    fn directive(&mut self, directive: &Directive, reach: Reach, at: Position) -> Lowered {
        let form = match directive {
            Directive::If(it) => {
                let (start, end) = (&it.if_expr, it.endif_expr.strip);
                let middle = it.else_expr.as_ref().map_or(end, |other| other.strip);
                let other = it.else_expr.iter().flat_map(|other| other.template.iter()).collect();
                Form::Conditional(Box::new([
                    self.lower(&start.cond_expr)?,
                    self.text(start.template.iter().collect(), (start.strip, middle), reach, at)?,
                    self.text(other, (middle, end), reach, at)?,
                ]))
            }
            Directive::For(it) => {
                let start = &it.for_expr;
                let mut lowered = self.enter(
                    start.key_var.as_ref().map(|it| it.as_str()),
                    start.value_var.as_str(),
                    &start.collection_expr,
                )?;
                lowered.item = self.text(
                    start.template.iter().collect(),
                    (start.strip, it.endfor_expr.strip),
                    reach,
                    at,
                )?;
                let arguments =
                    [Expression::literal(at, "".into()), Expression { at, form: self.leave(lowered) }].into();
                Form::Call(Box::new(FunctionCall { name: "join".into(), arguments, spreads_last: false }))
            }
        };
        Ok(Expression { at, form })
    }
}

/// Those of an element's first and last braces.
fn strips(element: &Element) -> (Strip, Strip) {
    match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(it) => (it.strip, it.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(it) => (it.if_expr.strip, it.endif_expr.strip),
            Directive::For(it) => (it.for_expr.strip, it.endfor_expr.strip),
        },
    }
}

/// How much white space a `~` takes.
#[derive(Clone, Copy)]
enum Reach {
    /// That of one line, with its line break.
    Line,
    /// In quotes, where a line break is only an escape.
    All,
}

fn stripped(text: &str, reach: Reach, at_start: bool, at_end: bool) -> String {
    let mut lines = match reach {
        Reach::Line => text.split_inclusive('\n').collect(),
        Reach::All => vec![text],
    };
    if let Some(first) = lines.first_mut().filter(|_| at_start) {
        *first = first.trim_start();
    }
    if let Some(last) = lines.last_mut().filter(|_| at_end) {
        *last = last.trim_end();
    }
    lines.concat()
}
