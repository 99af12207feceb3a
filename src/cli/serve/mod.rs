//! `wgpu-attn serve`. One thread speaks HTTP and fills a queue, and the main one runs the model.

mod access;
mod connections;
mod example;
mod limits;
mod queue;
mod refusal;
mod request;
mod routes;
mod scores;
mod socket;
#[cfg(test)]
mod tests;
mod worker;

use std::net::{TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde_json::json;
use wgpu_attn::FutureExt;
use wgpu_attn::model::Model;

use super::Common;
use super::input::{positive, predictor};
use super::notes::locate;
use super::opening::TierOption;
use super::output::{note, say};
use super::train::signals::StopSignals;
use access::Access;
use limits::Limits;
use routes::Routes;
use worker::Worker;

#[derive(Args)]
pub struct Options {
    /// The folder that `train` wrote, or a BERT-family classifier by its folder or Hugging Face name
    model: PathBuf,
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// The address to listen on; any but loopback needs a key in WGPU_ATTN_API_KEY, or --no-key
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Answer anyone who can reach the port, under any host name
    #[arg(long)]
    no_key: bool,
    /// How long a client may take to send its headers, to send its body, and to read the answer
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    /// The most connections at once
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = positive)]
    max_connections: usize,
    #[command(flatten)]
    tier: TierOption,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|it| (0.001..=86400.0).contains(it));
    (number.map(Duration::from_secs_f64)).ok_or("it must be from 0.001 to 86400")
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let (host, port) = (options.host.trim_matches(['[', ']']), options.port);
    let addresses = (host, port).to_socket_addrs();
    let addresses = Vec::from_iter(addresses.with_context(|| format!("--host {host:?}"))?);
    let access = Access::from_environment(host, &addresses, options.no_key)?;
    let listener = TcpListener::bind(&addresses[..]).with_context(|| {
        format!("cannot listen on port {port} of {host}; choose another --port or --host")
    })?;

    let model = Model::load(&locate(&options.model)?)?;
    let device = common.open(options.tier, None)?;
    let limits = Limits {
        timeout: options.timeout,
        connections: options.max_connections.min(Limits::MOST_CONNECTIONS),
    };
    let (queue, inbox) = queue::open();
    let name = options.model.to_string_lossy();
    let routes = Routes::new(&name, &model, device.precision(), access, limits, queue)?;
    let (features, probe) = (model.config.features.clone(), routes.probe());
    let mut predictor = predictor(&device, model, &options.model)?;
    let mut worker = Worker::new(features, probe, |data| predictor.predict(data).block_on());
    // This also compiles a GPU's first shaders, before anyone waits for them.
    worker.try_device()?;

    // A panic's message may quote a text.
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        note!("Internal error at {}", place.unwrap_or_default());
    }));
    let signals = StopSignals::catch()?;
    let (address, stop) = (listener.local_addr()?, signals.have_come.clone());
    let url = format!("http://{address}");
    // It serves even if nobody reads this.
    let _ = match common.json {
        true => say!("{}", json!({"url": url, "port": address.port()})),
        false => say!("Listening on {url}"),
    };
    let http = thread::spawn(move || connections::serve(listener, routes, limits, &stop));
    worker.work(inbox);
    Ok(http.join().map_err(|_| anyhow!("the server failed"))??)
}
