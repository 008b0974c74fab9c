use std::fs;

use sinter_model::{Diagnostics, Value};
use sinter_template::{Bundle, Instance, Library, gather};
use tempfile::TempDir;

use crate::stack::assert_says;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text.as_bytes()));
        folder
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn gather(&self, environments: &[&str], parameters: &[(&str, &str)]) -> Result<Bundle, Diagnostics> {
        let environments: Vec<_> = environments.iter().map(|name| self.0.path().join(name)).collect();
        let parameters = Value::map(parameters.iter().map(|(name, value)| (*name, (*value).into())));
        gather(&self.0.path().join("app/stack.yaml"), &environments, &parameters)
    }

    fn names(&self, bundle: &Bundle) -> Vec<String> {
        let root = format!("{}/", self.0.path().display());
        bundle.files.keys().map(|name| name.replace(&root, "")).collect()
    }
}

#[test]
fn files_are_gathered_from_wherever_a_type_can_be_named() {
    let template = "
parameters: {steps: {type: comma_delimited_list}, size: {type: string, default: small}}
resources:
  plain: {type: ../lib/a.yaml, properties: {kind: passed.yaml}}
  group: {type: stack::Group, properties: {resource_def: {type: 'sizes/${params.size}.yaml'}}}
  chain: {type: stack::Chain, properties: {resources: {get_param: steps}}}
  inline: {type: OS::Heat::Stack, properties: {template: {get_file: inline.txt}}}
  file: {type: fs::File, properties: {path: private.json}}";
    let member = "resources: {g: {type: stack::Group, properties: {resource_def: {type: {get_param: kind}}}}}\n\
                  outputs: {o: {value: {get_file: ./note.txt}}}";
    let leaves = [
        "app/one.yml",
        "app/two.json",
        "app/sizes/small.yaml",
        "app/sizes/large.yaml",
        "app/private.json",
        "app/deep.yaml",
        "lib/passed.yaml",
        "lib/note.txt",
        "env/mapped.yaml",
    ];
    let folder = Folder::with(&leaves.map(|name| (name, "{}")));
    folder.write("app/stack.yaml", template.as_bytes());
    folder.write("lib/a.yaml", member.as_bytes());
    folder.write("app/inline.txt", b"resources: {d: {type: deep.yaml}}");
    folder.write("env/e.yaml", b"resource_registry: {My::Type: mapped.yaml}");
    let bundle = folder.gather(&["env/e.yaml"], &[("steps", "one.yml,two.json")]).unwrap();
    assert_eq!(
        folder.names(&bundle),
        [
            "app/deep.yaml",
            "app/inline.txt",
            "app/one.yml",
            "app/sizes/small.yaml",
            "app/two.json",
            "env/mapped.yaml",
            "lib/a.yaml",
            "lib/note.txt",
            "lib/passed.yaml"
        ]
    );
}

#[test]
fn a_missing_file_is_reported_at_the_line_that_names_it() {
    let folder = Folder::with(&[("app/stack.yaml", "outputs:\n  o: {value: {get_file: gone.txt}}")]);
    let library = Library::new(folder.gather(&[], &[]).unwrap());
    let fault =
        library.expand(&Instance::root("s", Value::Null, Value::empty_map())).unwrap_err().to_string();
    assert_says(&fault, "app/stack.yaml:2:25: output `o`: cannot find the file");
}

#[test]
fn a_template_that_includes_itself_is_read_once() {
    let folder = Folder::with(&[("app/stack.yaml", "resources: {a: {type: ../app/stack.yaml}}")]);
    assert_eq!(folder.names(&folder.gather(&[], &[]).unwrap()), ["app/stack.yaml"]);
}

#[test]
fn utf_16_is_read_and_other_encodings_are_refused_at_their_line() {
    let folder = Folder::with(&[]);
    folder.write(
        "app/stack.yaml",
        &"\u{feff}description: é".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(&*folder.gather(&[], &[]).unwrap().template.text, "description: é");
    folder.write("app/stack.yaml", b"resources: {}\ndescription: \xe9");
    assert_says(
        &folder.gather(&[], &[]).unwrap_err().to_string(),
        "stack.yaml:2:14: the file is not UTF-8 text",
    );
}
