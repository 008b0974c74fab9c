//! A server with two tenants, `acme` and `globex`, each with a service of its own, and one that they share.

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use sinter_harness::{Project, Rest, Server, http_client};

use crate::client::{Exchange, outcome};

pub struct Site {
    pub server: Server,
    pub project: Project,
    pub acme: Rest,
    pub globex: Rest,
    pub shared: Rest,
    client: Client,
}

impl Site {
    /// `edit` gets the config. A tenant's token is its name.
    pub fn with(edit: impl FnOnce(String) -> String) -> Self {
        let (project, [acme, globex, shared]) = (crate::suite::project(), [(); 3].map(|()| Rest::start()));
        let config = [
            &acme.provider_table("acme_api"),
            &globex.provider_table("globex_api"),
            &globex.provider_table("globex_vault"),
            &shared.provider_table("common"),
            r#"# The limits of common.

[providers.globex_dns]
source = "terraform:./terraform-provider-dns"

[providers.bundle]
source = "builtin:stack"
allow.child_stacks = { first = "acme_api", second = "globex_api" }

[tenants.acme]
stacks = ["acme-*", "acme"]
providers = { api = "acme_api", shared = "common", bundle = "bundle" }
# The limits of acme.

[tenants.globex]
stacks = "globex-*"
providers = { api = "globex_api", vault = "globex_vault", dns = "globex_dns", shared = "common" }
"#,
        ];
        project.write("sinter.toml", edit(config.concat()));
        let by_prefix = token("acme-by-prefix", "prefixes = ['acme-']");
        let tokens = [token("acme", "tenant = 'acme'"), token("globex", "tenant = 'globex'"), by_prefix];
        project.write("tokens.toml", tokens.concat());
        Self {
            server: project.serve("--tokens tokens.toml"),
            project,
            acme,
            globex,
            shared,
            client: http_client(),
        }
    }

    pub fn start() -> Self {
        Self::with(|config| config)
    }

    pub fn request(&self, token: &str, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.server.url)).bearer_auth(token)
    }

    /// With the token of the stack's tenant.
    pub fn put(&self, stack: &str, body: &Value) -> RequestBuilder {
        let tenant = stack.split('-').next().unwrap();
        self.request(tenant, Method::PUT, &format!("/v1/stacks/{stack}")).json(body)
    }

    #[track_caller]
    pub fn converge(&self, stack: &str, body: &Value) -> Value {
        let report = outcome(&self.server, &self.put(stack, body).expect(202));
        assert_eq!(report["outcome"], "complete", "{report}");
        report
    }

    /// Changes the config, and reloads it.
    #[track_caller]
    pub fn reconfigure(&self, old: &str, new: &str) {
        let config = self.project.read("sinter.toml");
        assert!(config.contains(old));
        self.project.write("sinter.toml", config.replace(old, new));
        self.server.post("/v1/reload").expect(200);
    }
}

pub fn token(secret: &str, reach: &str) -> String {
    format!("[[token]]\nname = '{secret}'\nsecret = '{secret}'\naccess = 'read-write'\n{reach}\n")
}
