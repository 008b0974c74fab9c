//! A state file of Terraform's or OpenTofu's, in version 4. No error quotes it, since it holds secrets.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use sinter_model::Value;

use super::names::{self, Names};

pub struct File {
    /// Only those that are managed.
    pub instances: Vec<Instance>,
    pub outputs: BTreeMap<String, Value>,
}

pub struct Instance {
    /// As Terraform writes it.
    pub address: String,
    /// The address of its `resource` block, which has no keys.
    pub block: String,
    /// Its block's name in the template. It depends on nothing but the file, and nor does the key.
    pub name: Arc<str>,
    pub key: Option<Arc<str>>,
    pub type_name: String,
    pub provider: ProviderAddress,
    /// Or why it cannot be adopted.
    pub stored: Result<Stored, &'static str>,
    /// The keys down to each part that is marked as sensitive.
    pub sensitive: Vec<Vec<String>>,
    /// Those parts.
    pub secrets: Vec<Value>,
    /// The blocks that it depends on, also through others.
    pub dependencies: Vec<String>,
    pub tainted: bool,
    pub creates_first: bool,
    pub retain: bool,
}

pub struct Stored {
    pub schema_version: u64,
    pub attributes: Vec<u8>,
    pub private: Vec<u8>,
}

pub struct ProviderAddress {
    /// As in `registry.opentofu.org/hashicorp/aws`.
    pub source: String,
    pub name: String,
    /// What tells its configuration from the plain one: modules, an alias and a key.
    qualifiers: Vec<String>,
}

#[derive(Deserialize)]
struct Header {
    version: Option<Json>,
    encrypted_data: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    resources: Option<Vec<Resource<'a>>>,
    outputs: Option<BTreeMap<String, Output>>,
}

#[derive(Deserialize)]
struct Output {
    #[serde(default)]
    value: Json,
    #[serde(default)]
    sensitive: bool,
}

#[derive(Deserialize)]
struct Resource<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    provider: Option<String>,
    #[serde(borrow)]
    instances: Option<Vec<Entry<'a>>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    index_key: Option<Json>,
    status: Option<String>,
    deposed: Option<String>,
    provider: Option<String>,
    #[serde(default)]
    schema_version: u64,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
    sensitive_attributes: Option<Vec<Vec<Step>>>,
    private: Option<String>,
    dependencies: Option<Vec<String>>,
    #[serde(default)]
    create_before_destroy: bool,
    #[serde(default)]
    skip_destroy: bool,
}

/// An attribute's name, or a key with its type.
#[derive(Deserialize)]
struct Step {
    value: Json,
}

pub fn parse(text: &str) -> Result<File, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let unreadable = |error: serde_json::Error| {
        let fault =
            if error.is_data() { "is not a state of Terraform's" } else { "is not JSON, or is cut short" };
        format!("it {fault}, at line {}, column {}", error.line(), error.column())
    };
    let header: Header = serde_json::from_str(text).map_err(unreadable)?;
    if header.encrypted_data.is_some() {
        return Err("it is encrypted; `tofu state pull` prints it in clear".into());
    }
    match header.version.and_then(|version| version.as_u64()) {
        Some(4) => {}
        Some(other) => return Err(format!("it has version {other}, and sinter reads only version 4")),
        None => return Err("it has no `version`; a state is what `terraform state pull` prints".into()),
    }
    let document: Document = serde_json::from_str(text).map_err(unreadable)?;

    let (mut instances, mut names, mut addresses) = (Vec::new(), Names::default(), HashSet::new());
    for mut resource in document.resources.into_iter().flatten().filter(|resource| resource.mode == "managed")
    {
        for entry in resource.instances.take().unwrap_or_default() {
            let instance = entry.instance(&resource, &mut names);
            if !addresses.insert(instance.address.clone()) {
                return Err(format!("it has {} twice", instance.address));
            }
            instances.push(instance);
        }
    }
    let outputs = document.outputs.into_iter().flatten().map(|(name, Output { value, sensitive })| {
        (name, if sensitive { Value::from(&value).into_secret() } else { Value::from(&value) })
    });
    Ok(File { instances, outputs: outputs.collect() })
}

impl Entry<'_> {
    fn instance(self, resource: &Resource, names: &mut Names) -> Instance {
        let Resource { module, type_name, name, .. } = resource;
        let within =
            module.as_ref().filter(|it| !it.is_empty()).map(|it| format!("{it}.")).unwrap_or_default();
        let index = self.index_key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
        let deposed =
            self.deposed.as_ref().filter(|it| !it.is_empty()).map(|key| format!(" (deposed {key})"));
        let address = format!("{within}{type_name}.{name}{index}{}", deposed.as_deref().unwrap_or_default());
        let block = block_of(&format!("{within}{type_name}.{name}"));
        let provider =
            ProviderAddress::parse(self.provider.as_ref().or(resource.provider.as_ref()), type_name);

        let modules = steps(&within);
        let words = modules.iter().skip(1).step_by(2).map(|(name, _)| *name);
        let words: Vec<_> = words.chain([names::without_prefix(type_name), name]).collect();
        let name = names.of_block(&block, &provider.table(), &words.join("_"));
        let own_key = self.index_key.as_ref().map(text_of);
        let keys: Vec<_> = modules.iter().filter_map(|(_, key)| key.clone()).chain(own_key).collect();
        let key = (!keys.is_empty() && deposed.is_none()).then(|| names.of_member(&name, &keys.join(".")));

        // The key of a set's item is the item, and then the whole set counts.
        let keys_of = |path: Vec<Step>| -> Vec<String> {
            let keys = path.iter().map(|step| step.value.get("value").unwrap_or(&step.value));
            keys.take_while(|key| key.is_string() || key.is_number()).map(text_of).collect()
        };
        let sensitive: Vec<_> = self.sensitive_attributes.into_iter().flatten().map(keys_of).collect();
        let attributes = self.attributes.filter(|_| !sensitive.is_empty());
        let attributes = attributes.and_then(|raw| serde_json::from_str::<Json>(raw.get()).ok());
        let attributes = attributes.as_ref().map(Value::from).unwrap_or_default();
        let part = |keys: &Vec<String>| keys.iter().try_fold(attributes.clone(), |value, key| value.get(key));
        let secrets = sensitive.iter().filter_map(part).map(Value::into_secret).collect();

        let stored = match (deposed, self.attributes, STANDARD.decode(self.private.unwrap_or_default())) {
            (Some(_), ..) => Err("it has been replaced and not deleted yet; apply with Terraform first"),
            (_, None, _) => {
                Err("its attributes are not stored as JSON; refresh with Terraform 0.12 or later first")
            }
            (.., Err(_)) => Err("its `private` is damaged"),
            (None, Some(raw), Ok(private)) => {
                Ok(Stored { schema_version: self.schema_version, attributes: raw.get().into(), private })
            }
        };
        Instance {
            address,
            block,
            name,
            key,
            type_name: type_name.clone(),
            provider,
            stored,
            sensitive,
            secrets,
            dependencies: self.dependencies.iter().flatten().map(|address| block_of(address)).collect(),
            tainted: self.status.as_deref() == Some("tainted"),
            creates_first: self.create_before_destroy,
            retain: self.skip_destroy,
        }
    }
}

impl Instance {
    /// Its resource's path in the stack.
    pub fn path(&self) -> String {
        self.key.as_ref().map_or_else(|| self.name.to_string(), |key| format!("{}/{key}", self.name))
    }
}

impl ProviderAddress {
    /// From `module.a.provider["HOST/NAMESPACE/NAME"].alias["key"]`, or the older `provider.NAME.alias`.
    fn parse(text: Option<&String>, type_name: &str) -> Self {
        let (mut steps, mut qualifiers) = (steps(text.map_or("", |it| it)).into_iter(), Vec::new());
        let mut source = None;
        while let Some((word, key)) = steps.next() {
            match (word, &source) {
                ("module", None) => qualifiers.extend(steps.next().map(|(name, _)| name.to_owned())),
                ("provider", None) => source = key.or_else(|| Some(format!("hashicorp/{}", steps.next()?.0))),
                _ => qualifiers.extend([word.to_owned()].into_iter().chain(key)),
            }
        }
        let source = source
            .unwrap_or_else(|| format!("hashicorp/{}", type_name.split('_').next().unwrap_or_default()));
        Self { name: source.rsplit('/').next().unwrap_or_default().into(), source, qualifiers }
    }

    /// The name of the table that stands for it.
    pub fn table(&self) -> String {
        let words: Vec<_> = [&self.name].into_iter().chain(&self.qualifiers).map(String::as_str).collect();
        words.join("_").replace(|it: char| !it.is_alphanumeric() && it != '-', "_")
    }
}

fn text_of(key: &Json) -> String {
    key.as_str().map_or_else(|| key.to_string(), str::to_owned)
}

fn block_of(address: &str) -> String {
    steps(address).iter().map(|(word, _)| *word).collect::<Vec<_>>().join(".")
}

/// The words between an address's dots, each with its key.
fn steps(mut rest: &str) -> Vec<(&str, Option<String>)> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        let (key, after) = match after.strip_prefix('[') {
            Some(inside) => {
                let (mut quoted, mut escaped) = (false, false);
                let end = inside.find(|it| {
                    quoted ^= it == '"' && !escaped;
                    escaped = it == '\\' && !escaped;
                    it == ']' && !quoted
                });
                let (key, after) = end.map_or((inside, ""), |end| (&inside[..end], &inside[end + 1..]));
                (Some(serde_json::from_str(key).unwrap_or_else(|_| key.to_owned())), after)
            }
            None => (None, after),
        };
        steps.push((word, key));
        rest = after.strip_prefix('.').unwrap_or(after);
    }
    steps
}
