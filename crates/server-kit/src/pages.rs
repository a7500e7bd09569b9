//! A server's own pages: who is looking, and what surrounds them.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use identity::{Caller, TokenError};
use web::{Frame, Link, Problem};

use crate::{Access, access::Door};

#[derive(Clone)]
pub(crate) struct Pages {
    pub(crate) title: &'static str,
    pub(crate) router: Router,
}

struct Guard {
    door: Door,
    namespace: &'static str,
    title: &'static str,
}

impl Pages {
    pub(crate) fn guarded(self, door: Door, namespace: &'static str) -> Router {
        let guard = Arc::new(Guard { door, namespace, title: self.title });
        let pages = self.router.fallback(async || Problem::not_found());
        pages.layer(middleware::from_fn_with_state(guard, serve)).merge(web::assets())
    }
}

async fn serve(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let reads = request.method() == Method::GET || request.method() == Method::HEAD;
    match guard.admit(request.headers(), reads).await {
        Ok((caller, frame)) => {
            request.extensions_mut().insert(caller);
            request.extensions_mut().insert(frame.clone());
            web::finish(&frame, next.run(request).await)
        }
        Err(problem) => web::finish(&Frame::default(), problem.into_response()),
    }
}

impl Guard {
    /// Browsers name the origin of every post, so checking that is what stops a forged one here.
    async fn admit(&self, headers: &HeaderMap, reads: bool) -> Result<(Caller, Frame), Problem> {
        self.door.own_origin(headers).map_err(|refusal| Problem::forbidden(refusal.message()))?;
        let (caller, from_gateway) = match &self.door.access {
            Access::Development(caller) => (Ok(caller.clone()), None),
            Access::Tokens { people: Some(people), .. } => {
                (people.authenticate(headers).await, headers.get(web::FRAME_HEADER))
            }
            Access::Tokens { verifier, .. } => (verifier.authenticate(headers).await, None),
        };
        let caller = caller.map_err(|error| {
            let status = if error == TokenError::KeysUnavailable {
                StatusCode::SERVICE_UNAVAILABLE
            } else {
                StatusCode::UNAUTHORIZED
            };
            Problem::new(
                status,
                "You are not signed in",
                format!("Open this page through the gateway's console. {error}"),
            )
        })?;
        if !caller.may_use(self.namespace, reads) {
            return Err(Problem::forbidden(format!("This needs the scope `{}`.", self.namespace)));
        }
        let frame = from_gateway.and_then(Frame::from_header).unwrap_or_else(|| Frame {
            links: vec![Link { label: self.title.to_owned(), href: "/".to_owned(), current: true }],
            person: Some(caller.display_name().to_owned()),
            ..Frame::default()
        });
        Ok((caller, frame))
    }
}
