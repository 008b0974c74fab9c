use serde_json::json;
use sinter_model::{Members, Value};
use sinter_template::{Resolved, Scope, Unresolved};

use crate::stack::{HOT, Stack, assert_says, computing, hot, native, output};

const DB: &str = "parameters: {env: {type: string, default: prod}}\n\
                  resources: {db: {type: t::T, properties: {port: 80, hosts: [{name: a}, {name: b}]}}}\n";

#[test]
fn expressions_reach_parameters_and_resources() {
    let it = computing(
        DB,
        r#"[db.port + 1, db.hosts[*].name, db.hosts[db.port - 79].name, params["env"], keys(db), upper(db.id)]"#,
    );
    assert_eq!(it.it().revealed(), json!([81, ["a", "b"], "b", "prod", ["hosts", "id", "port"], "ID OF DB"]));
}

#[test]
fn a_path_comes_before_an_expression() {
    let resources = ["2nd", "my-db", "true", "1", "-x", "each", "locals", "data", "for"];
    let declared =
        resources.map(|name| format!("  '{name}': {{type: t::T, properties: {{'5': [a, '{name}']}}}}\n"));
    let paths = resources.map(|name| format!("'${{{name}.5[-1]}}'")).join(", ");
    let template =
        format!("resources:\n{}{}", declared.concat(), output(&format!("[{paths}, '${{1.5}}', '${{2.5}}']")));
    let mut expected = json!(resources);
    expected.as_array_mut().unwrap().extend([json!(["a", "1"]), json!(2.5)]);
    assert_eq!(Stack::new(&template).it().revealed(), expected);
}

#[test]
fn text_around_an_expression_is_only_text() {
    assert_eq!(native(r#"'%{ if x } \n ${"}"} ${{a = 1}.a}} $${1}'"#), json!(r"%{ if x } \n } 1} ${1}"));
    assert_eq!(native("|-\n      ${join(\"\", [ # not the end: }\n        \"a\",\n      ])}"), json!("a"));
    assert_eq!(
        native("|-\n      ${<<-END\n        a}\n          ${1 + 1}\n        END\n      }"),
        json!("a}\n  2\n")
    );
    assert_eq!(hot("${1 + 1}"), json!("${1 + 1}"));
}

#[test]
fn an_error_points_at_its_part_of_the_expression() {
    let fault =
        |value: &str| Stack::new(&format!("{DB}{}", output(value))).outputs().unwrap_err().to_string();
    assert_eq!(
        fault(r#""a \"b\" ${1 + lenght(\"x\")}""#),
        "stack.yaml:5:27: output `it`: unknown function `lenght`; did you mean `length`?"
    );
    assert_eq!(
        fault("|\n      one\n      two ${max(1, 2) * params.env}"),
        "stack.yaml:7:25: expected a number, not `prod`"
    );
    assert_eq!(fault("${1 + 2 / (db.port - 80)}"), "stack.yaml:5:20: division by zero");
    assert_eq!(fault("${[upper([])]}"), "stack.yaml:5:15: `upper`: expected text, not a list");
    assert_says(&fault("${1 2}"), "5:16: output `it`: invalid `${…}`: expected an operator or `}`");
    assert_says(
        &fault("'${[for h in db.hosts : h.nmae]}'"),
        "5:37: there is no `nmae` in a map; did you mean `name`?",
    );
}

#[test]
fn slips_are_found_without_running_in_every_branch() {
    for (expression, said) in [
        ("true ? 1 : params.evn", "did you mean `env`?"),
        ("false && bd.port > 1", "did you mean `db`?"),
        ("try(uper(db.id), 1)", "did you mean `upper`?"),
        ("[for x in [] : substr(x)]", "`substr` takes 3 arguments, not 1"),
        ("var.env", "did you mean `params`?"),
        ("each.key", "a resource with `for_each`"),
        ("timestamp()", "reads a clock"),
        ("uuid()", "`random` provider"),
        ("filemd5(\"a\")", "sha256(file(NAME))"),
        ("file(\"absent.txt\")", "cannot find the file"),
    ] {
        assert_says(&computing(DB, expression).faults().concat(), said);
    }
    let condition = "resources: {a: {type: t::T, condition: '${try(params.absent, false)}'}}";
    assert_says(&Stack::new(condition).faults().concat(), "unknown parameter `absent`");
}

#[test]
fn an_expression_that_yaml_has_split_says_to_quote_it() {
    for value in ["${true ? 1 : 2}", "\n    - ${true ? 1 : 2}", r#"${join(" #", [])}"#] {
        assert_says(&Stack::new(&output(value)).complaint(), "put `'` around the whole text");
    }
}

#[test]
fn a_branch_that_is_not_taken_makes_no_dependency() {
    let stack = |on: &str| {
        Stack::new(
            "parameters: {on: {type: boolean}}\nresources:\n  a: {type: t::T, condition: '${params.on}'}\n  b: {type: t::T}\n  \
             c: {type: t::T, properties: {x: '${params.on ? a.id : b.id}'}}\noutputs: {it: {value: '${try(a.id, c.x)}'}}",
        )
        .given("on", on)
    };
    for (on, used) in [("true", "a"), ("false", "b")] {
        assert_eq!(stack(on).expand().unwrap().resources["c"].dependencies, [used.into()]);
        assert_eq!(stack(on).it().revealed(), json!(format!("id of {used}")));
    }
}

#[test]
fn an_unknown_spoils_only_what_reads_it() {
    let preview =
        |expression| computing(DB, expression).expand().unwrap().outputs(&Unresolved).remove(0).1.unwrap();
    let known = r#"[length([db.id]), merge({a = db.id}, {a = 1}).a, db.port > 1 && false, keys({b = db.id}), [db.id] != null]"#;
    assert_eq!(preview(known).revealed(), json!([1, 1, false, ["b"], true]));
    for expression in
        ["db.port > 1 ? 1 : 1", "try(length([upper(db.id)]), 0)", "can(db.port)", "flatten([db.hosts])"]
    {
        assert_eq!(preview(expression), Value::Unknown, "{expression}");
    }
}

#[test]
fn whatever_is_made_from_a_secret_is_secret() {
    let shown = |expression| {
        computing("parameters: {pw: {type: string, hidden: true, default: hunter2}}\n", expression)
            .it()
            .masked()
    };
    for expression in [
        "base64encode(params.pw)",
        "length(params.pw) > 3 ? 1 : 2",
        "can(tonumber(params.pw))",
        "try(tonumber(params.pw), 0)",
        "{(params.pw) = 1}",
        "[for x in [1] : x if params.pw == \"\"]",
        "templatestring(\"$${p}!\", {p = params.pw})",
    ] {
        assert_eq!(shown(expression), json!("(secret)"), "{expression}");
    }
    assert_eq!(shown("[for x in concat([1], [params.pw]) : x]"), json!([1, "(secret)"]));
    assert_eq!(shown("nonsensitive(length(params.pw))"), json!(7));
}

#[test]
fn a_fault_in_a_text_template_is_shown_in_its_file() {
    let stack = computing("", r#"templatefile("conf/a.tftpl", {name = 1})"#)
        .file("conf/a.tftpl", "\u{feff}one\r\ntwo ${nmae}\r\n");
    assert_eq!(
        stack.outputs().unwrap_err().to_string(),
        "conf/a.tftpl:2:7: unknown variable `nmae`; did you mean `name`?"
    );
}

#[test]
fn work_and_size_have_limits_that_try_does_not_lift() {
    let doubled = (0..40).fold("[1]".to_owned(), |inner, _| format!("[for x in {inner} : [x, x]]"));
    let busy =
        format!("[for a in range(1000) : [for b in range(100) : 1 if {}]]", ["a == null"; 10].join(" || "));
    for (expression, said) in [
        (&*busy, "more steps than the limit"),
        (&doubled, "size limit"),
        ("setproduct(range(1000), range(1000), range(1000))", "size limit"),
        ("format(\"%999999999999s\", 1)", "size limit"),
        ("indent(999999999999, \"\\n\")", "size limit"),
        ("regex(\"[ab]*a[ab]{1000}c\", format(\"%1000000s\", 1))", "size limit"),
        ("templatefile(\"again\", {})", "nests deeper than the limit"),
    ] {
        let stack =
            computing("", &format!("try({expression}, 0)")).file("again", "${templatefile(\"again\", {})}");
        let fault = stack.outputs().unwrap_err().0.remove(0);
        assert_says(&fault.message, said);
        assert!(fault.is_about_size());
    }
    for (expression, said) in [
        ("pow(10, 99999999)".to_owned(), "more digits"),
        ("tonumber(\"1e999999999\")".to_owned(), "expected a number"),
        (format!("{}1{}", "(".repeat(5000), ")".repeat(5000)), "at most 64 nested levels"),
        (["1"; 5000].join(" + "), "at most 128"),
        (format!("\"{}\"", "a".repeat(70_000)), "longer than the limit"),
    ] {
        assert_says(&computing("", &expression).complaint(), said);
    }
}

#[test]
fn the_outputs_have_a_limit_together() {
    let costly = r#"{value: '${can(format("%60000000z", 1))}'}"#;
    let outputs: String = (0..12).map(|index| format!("  o{index}: {costly}\n")).collect();
    assert_says(
        &Stack::new(&format!("outputs:\n{outputs}")).complaint(),
        "the outputs together take more steps",
    );
}

#[test]
fn a_stored_list_keeps_its_line_break_and_a_client_learns_which_to_trim() {
    let parameters = "parameters: {a: {type: comma_delimited_list}, b: {type: string, default: ''}}\n";
    let stack = computing(parameters, "params.a").given("a", "x\n");
    assert_eq!(
        (stack.it().revealed(), stack.library().list_parameters()),
        (json!(["x\n"]), vec!["a".into()])
    );
}

#[test]
fn or_and_and_stop_at_the_operand_that_decides() {
    let conditions = "conditions: {a: {or: [true, {get_param: absent}]}, b: {and: [false, 7]}}\n";
    assert_eq!(
        Stack::new(&format!("{HOT}{conditions}{}", output("[{if: [a, 1, 2]}, {if: [b, 1, 2]}]")))
            .it()
            .revealed(),
        json!([1, 2])
    );
}

struct FailedChild;

impl Scope for FailedChild {
    fn resource(&self, _: &[&str]) -> Option<Resolved> {
        Some(Resolved { reference: "id".into(), attributes: Value::empty_map(), members: Members::Named })
    }

    fn failed_output(&self, _: &[&str], name: &str) -> Option<String> {
        (name == "url").then(|| "division by zero".into())
    }
}

#[test]
fn an_output_that_failed_in_a_child_gives_its_reason() {
    let fault = computing(DB, "db.url").expand().unwrap().outputs(&FailedChild).remove(0).1.unwrap_err();
    assert_eq!(fault.message, "attribute `url` of `db` could not be evaluated: division by zero");
}

#[test]
fn a_blueprint_takes_its_stacks_id_later_unless_expansion_has_read_it() {
    let later = |template: &str| {
        let stack = Stack::new(&format!("{template}\n{}", output("{get_param: 'OS::stack_id'}")));
        let instance = sinter_template::Instance { stack_id: Value::Unknown, ..stack.instance() };
        let blueprint = stack.library().expand(&instance).unwrap();
        assert_eq!(blueprint.outputs(&Unresolved)[0].1, Ok(Value::Unknown));
        Some(blueprint.with_stack_id("id-2".into())?.outputs(&Unresolved).remove(0).1.unwrap())
    };
    assert_eq!(later(""), Some("id-2".into()));
    assert_eq!(later("locals: {id: {get_param: 'OS::stack_id'}}"), None);
}

#[test]
fn the_client_finds_the_files_that_expressions_read() {
    let folder = tempfile::tempdir().unwrap();
    let template = "parameters: {zone: {type: string, default: z}}\nlocals: {name: l, sites: {blue: {script: s.sh}}}\nresources:\n  a:\n    \
        for_each: ${locals.sites}\n    type: t::T\n    properties:\n      x: '${sha256(file(true ? \"a.txt\" : \"${params.zone}.txt\"))}'\n      \
        y: ${templatefile(\"${each.key}.tftpl\", {})} ${file(each.value.script)} ${file(\"${locals.name}.txt\")}\n";
    for name in ["stack.yaml", "a.txt", "z.txt", "l.txt", "blue.tftpl", "s.sh", "unused.txt"] {
        std::fs::write(folder.path().join(name), template).unwrap();
    }
    let bundle =
        sinter_template::gather(&folder.path().join("stack.yaml"), &[], &Value::empty_map()).unwrap();
    let names: Vec<_> = bundle.files.keys().map(|name| name.rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["a.txt", "blue.tftpl", "l.txt", "s.sh", "z.txt"]);
}
