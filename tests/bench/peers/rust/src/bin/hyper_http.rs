//! A hyper server. Usage: hyper_http PORT
use hyper::service::{make_service_fn, service_fn};
use hyper::{http, Body, Request, Response, Server};
use std::{convert::Infallible, env, error::Error};
use tokio::runtime::Runtime;

async fn plaintext(_: Request<Body>) -> http::Result<Response<Body>> {
    Response::builder().header("content-type", "text/plain").body(Body::from("Hello, World!"))
}

async fn serve(port: u16) -> hyper::Result<()> {
    Server::try_bind(&([127, 0, 0, 1], port).into())?
        .tcp_nodelay(true)
        .http1_pipeline_flush(true)
        .serve(make_service_fn(|_| async { Ok::<_, Infallible>(service_fn(plaintext)) }))
        .await
}

fn main() -> Result<(), Box<dyn Error>> {
    let port = env::args().nth(1).ok_or("usage: hyper_http PORT")?.parse()?;
    Ok(Runtime::new()?.block_on(serve(port))?)
}
