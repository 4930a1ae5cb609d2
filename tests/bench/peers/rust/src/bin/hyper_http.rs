//! A hyper server with the routes that groups/http.py asks for. Usage: hyper_http PORT ROOT
//!
//! hyper has neither a router nor a file server. One look-up in a set, and a blocking read without any of the checks
//! and validators, are the least that those could cost.
use hyper::service::{make_service_fn, service_fn};
use hyper::{http, Body, Request, Response, Server};
use std::{collections::HashSet, convert::Infallible, env, error::Error, fs};
use tokio::runtime::Runtime;

async fn answer(request: Request<Body>, resources: &HashSet<String>) -> http::Result<Response<Body>> {
    let typed = |kind| Response::builder().header("content-type", kind);
    match request.uri().path() {
        "/plaintext" => typed("text/plain").body(Body::from("Hello, World!")),
        "/json" => typed("application/json").body(Body::from(r#"{"message":"Hello, World!"}"#)),
        "/echo" => {
            let body = hyper::body::to_bytes(request.into_body()).await.unwrap_or_default();
            typed("application/octet-stream").body(Body::from(body))
        }
        path => match path.rsplit_once('/') {
            Some((resource, id)) if resources.contains(resource) => typed("text/plain").body(Body::from(id.to_owned())),
            Some(("", name)) => typed("text/plain").body(Body::from(fs::read(name).unwrap_or_default())),
            _ => Response::builder().status(404).body(Body::empty()),
        },
    }
}

async fn serve(port: u16) -> hyper::Result<()> {
    let resources: &HashSet<String> = Box::leak(Box::new((0..100).map(|i| format!("/api/v1/resource{i}")).collect()));
    Server::try_bind(&([127, 0, 0, 1], port).into())?
        .tcp_nodelay(true)
        .http1_pipeline_flush(true)
        .serve(make_service_fn(move |_| async move {
            Ok::<_, Infallible>(service_fn(move |request| answer(request, resources)))
        }))
        .await
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |n| env::args().nth(n).ok_or("usage: hyper_http PORT ROOT");
    env::set_current_dir(argument(2)?)?;
    Ok(Runtime::new()?.block_on(serve(argument(1)?.parse()?))?)
}
