//! The style sheet, script and icon, which are part of the binary.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use axum::{Router, http::header, routing::get};

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/page.css", "text/css; charset=utf-8", include_str!("../assets/page.css")),
    ("/assets/page.js", "text/javascript; charset=utf-8", include_str!("../assets/page.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// A hash of the assets. It goes into their URLs, so that browsers can cache them until they
/// change.
pub(crate) static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    hasher.finish()
});

/// Builds the routes that serve the assets.
pub fn assets<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, media_type, text)| {
        let headers =
            [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "max-age=86400")];
        router.route(path, get((headers, text)))
    })
}
