//! What a caller is told of the providers that its templates can use.

use futures::StreamExt;
use sinter_model::description::{Configured, DescribedType, Description, Detailed};
use sinter_model::{Providers, nearest};

use super::{Service, StackFilter, template_schema};
use crate::api::{
    Grant, Need, PageQuery, Problem, ProblemKind, Provider, ProviderLookUp, ProviderPage, ProviderSummary,
    ProviderType,
};

const LOADS_AT_ONCE: usize = 4;

impl Service {
    pub async fn list_providers(&self, query: PageQuery) -> Result<ProviderPage, Problem> {
        self.shelf(&*self.own_providers()).page(query).await
    }

    pub async fn inspect_provider(&self, name: &str, only: Option<&str>) -> Result<Provider, Problem> {
        self.shelf(&*self.own_providers()).inspect(name, only).await
    }

    pub async fn template_schema(&self) -> Result<serde_json::Value, Problem> {
        self.shelf(&*self.own_providers()).template_schema().await
    }

    fn shelf<'a>(&self, providers: &'a dyn Providers) -> Shelf<'a> {
        Shelf { providers, for_operator: matches!(self.visible, StackFilter::All) }
    }
}

/// Describes providers, and needs no state.
#[derive(Clone, Copy)]
pub struct Shelf<'a> {
    providers: &'a dyn Providers,
    /// Sources, grants and the reasons for failed loads tell of the host, and are the operator's alone.
    for_operator: bool,
}

impl<'a> Shelf<'a> {
    pub fn for_operator(providers: &'a dyn Providers) -> Self {
        Self { providers, for_operator: true }
    }

    async fn page(self, query: PageQuery) -> Result<ProviderPage, Problem> {
        let (size, after) = (query.size()?, query.after.unwrap_or_default());
        let mut configured = self.providers.configured();
        configured.retain(|provider| provider.name > after);
        let next = (configured.len() > size).then(|| configured[size - 1].name.clone());
        configured.truncate(size);
        Ok(ProviderPage { providers: self.summaries(configured).await, next, warnings: Vec::new() })
    }

    pub async fn all(self) -> Vec<ProviderSummary> {
        self.summaries(self.providers.configured()).await
    }

    async fn summaries(self, configured: Vec<Configured>) -> Vec<ProviderSummary> {
        let summaries: Vec<_> = configured.into_iter().map(|provider| self.summary(provider)).collect();
        futures::stream::iter(summaries).buffered(LOADS_AT_ONCE).collect().await
    }

    async fn summary(self, Configured { name, source, grants }: Configured) -> ProviderSummary {
        let grants = grants.into_iter().map(|(capability, target)| Grant { capability, target });
        let summary = ProviderSummary {
            name: name.clone(),
            source: self.for_operator.then_some(source),
            grants: self.for_operator.then_some(grants.collect()),
            ..ProviderSummary::default()
        };
        let names = |types: &[DescribedType]| types.iter().map(|it| format!("{name}::{}", it.name)).collect();
        match self.describe(&name, Detailed::None).await {
            Ok(Description { version, digest, types, look_ups, .. }) => ProviderSummary {
                version: Some(version),
                digest: Some(digest),
                types: names(&types),
                look_ups: names(&look_ups),
                ..summary
            },
            Err(problem) => ProviderSummary { error: Some(problem.detail), ..summary },
        }
    }

    /// With `only`, it has just the type and the look-up of that name.
    pub async fn inspect(self, provider: &str, only: Option<&str>) -> Result<Provider, Problem> {
        let configured = self.providers.configured();
        if !configured.iter().any(|it| it.name == provider) {
            return Err(unknown("provider", "", provider, configured.iter().map(|it| it.name.as_str())));
        }
        let detailed = only.map_or(Detailed::All, Detailed::Only);
        let Description { name, version, digest, needs, config, types, look_ups } =
            self.describe(provider, detailed).await?;
        let names = || types.iter().chain(&look_ups).map(|it| it.name.as_str());
        if let Some(only) = only.filter(|only| !names().any(|name| name == *only)) {
            return Err(unknown("type", &format!("{provider}::"), only, names()));
        }
        let is_shown = |described: &DescribedType| detailed.has(&described.name);
        Ok(Provider {
            name,
            version,
            digest,
            needs: needs.into_iter().map(|(capability, reason)| Need { capability, reason }).collect(),
            config,
            types: types.into_iter().filter(is_shown).map(ProviderType::from).collect(),
            look_ups: look_ups.into_iter().filter(is_shown).map(ProviderLookUp::from).collect(),
        })
    }

    /// A JSON Schema of templates, for completion in editors.
    pub async fn template_schema(self) -> Result<serde_json::Value, Problem> {
        let mut described = Vec::new();
        for Configured { name, .. } in self.providers.configured() {
            let description = self.describe(&name, Detailed::All).await?;
            described.push((name, description));
        }
        Ok(template_schema::of(described))
    }

    async fn describe(self, provider: &str, detailed: Detailed<'_>) -> Result<Description, Problem> {
        self.providers.description(provider, detailed).await.map_err(|why| {
            if self.for_operator {
                return ProblemKind::Rejected.because(why);
            }
            tracing::warn!(provider, why, "a provider does not load");
            ProblemKind::Rejected
                .because(format!("provider `{provider}` does not load; the host's log says why"))
        })
    }
}

fn unknown<'a>(what: &str, prefix: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Problem {
    let hint = nearest(name, known).map(|it| format!("; did you mean `{prefix}{it}`?")).unwrap_or_default();
    ProblemKind::NotFound.because(format!("unknown {what} `{prefix}{}`{hint}", name.escape_debug()))
}

impl From<DescribedType> for ProviderType {
    fn from(described: DescribedType) -> Self {
        let DescribedType {
            name,
            description,
            properties,
            attributes,
            actions,
            state_version,
            repeatable_create,
        } = described;
        Self { name, description, properties, attributes, actions, state_version, repeatable_create }
    }
}

impl From<DescribedType> for ProviderLookUp {
    fn from(DescribedType { name, description, properties, attributes, .. }: DescribedType) -> Self {
        Self { name, description, properties, attributes }
    }
}
