//! An echo server with a task for each connection. Usage: tokio_echo PORT BUFFER_BYTES
use std::{env, error::Error, io};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;

async fn echo(mut peer: TcpStream, buffer_size: usize) -> io::Result<()> {
    let mut buffer = vec![0; buffer_size];
    loop {
        match peer.read(&mut buffer).await? {
            0 => return Ok(()),
            size => peer.write_all(&buffer[..size]).await?,
        }
    }
}

async fn serve(port: u16, buffer_size: usize) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], port).into())?;
    let listener = socket.listen(4096)?;
    loop {
        let (peer, _) = listener.accept().await?;
        peer.set_nodelay(true)?;
        tokio::spawn(echo(peer, buffer_size));
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = env::args().collect();
    let server = serve(words[1].parse()?, words[2].parse()?);
    let runtime = Runtime::new()?;
    // As a task, the acceptor runs on a worker and hands over connections without waking another thread.
    Ok(runtime.block_on(runtime.spawn(server))??)
}
