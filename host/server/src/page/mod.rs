//! The live page: static files that use the API with the token that a person types.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::get;

/// Nothing comes from elsewhere, and no text can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! script {
    ($name:literal) => {
        (concat!("/page/", $name), "text/javascript; charset=utf-8", include_str!($name))
    };
}

/// They name each other and the API by relative addresses, so the page works under a proxy's path.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    ("/page/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    script!("address.js"),
    script!("api.js"),
    script!("details.js"),
    script!("dom.js"),
    script!("graph.js"),
    script!("heading.js"),
    script!("history.js"),
    script!("layout.js"),
    script!("main.js"),
    script!("search.js"),
    script!("sidebar.js"),
    script!("stack.js"),
    script!("states.js"),
    script!("timeline.js"),
    script!("words.js"),
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(move || std::future::ready((headers.clone(), text))))
    })
}
