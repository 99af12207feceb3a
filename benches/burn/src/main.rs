//! burn as a peer of `wgpu-attn bench`. `benches/timing.py` starts it, and describes what it asks.

mod case;
mod kernels;
mod layers;
mod models;
mod training;

use std::io::BufRead;
use std::path::PathBuf;
use std::time::Instant;

use burn::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use case::{Case, Work};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
/// Work that is ready to be repeated.
type Step = Box<dyn FnMut()>;

#[derive(Deserialize)]
struct Settings {
    gpu: bool,
    half: bool,
}

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
enum Request {
    Version,
    Ways { folder: PathBuf },
    Check { folder: PathBuf, way: String },
    Prepare { folder: PathBuf, way: String },
    Time { steps: usize },
    Memory,
}

struct Peer {
    device: Device,
    on_gpu: bool,
    step: Option<Step>,
}

impl Peer {
    fn answer(&mut self, request: Request) -> Result<Value> {
        Ok(match request {
            Request::Version => {
                self.device.sync()?;
                json!(format!(
                    "0.22.1 on {}",
                    if self.on_gpu { "Vulkan" } else { "flex" }
                ))
            }
            Request::Ways { folder } => match self.open(folder)?.work {
                Work::Attention { mask, .. } if mask == "ragged" => json!(["unpadded", ""]),
                Work::Attention { mask, .. } if mask == "window" || mask == "rotary" => json!([]),
                Work::Other => json!([]),
                _ => json!([""]),
            },
            Request::Check { folder, way } => {
                let case = self.open(folder)?;
                let results = match case.work {
                    Work::Step {} => training::results(&case)?,
                    _ => kernels::results(&case, &way)?,
                };
                json!(case.errors(&results)?)
            }
            Request::Prepare { folder, way } => {
                let case = self.open(folder)?;
                self.step = Some(match case.work {
                    Work::Step {} => training::step(&case)?,
                    _ => kernels::step(&case, &way)?,
                });
                Value::Null
            }
            Request::Time { steps } => {
                let step = self.step.as_mut().ok_or("no work is prepared")?;
                self.device.sync()?;
                let start = Instant::now();
                (0..steps).for_each(|_| step());
                self.device.sync()?;
                json!(start.elapsed().as_secs_f64())
            }
            // The pool keeps what it has once needed.
            Request::Memory => json!(self.device.memory_pool_usage().map(|it| it.bytes_reserved)),
        })
    }

    /// Lets go of the last work first.
    fn open(&mut self, folder: PathBuf) -> Result<Case> {
        self.step = None;
        self.device.memory_cleanup();
        Case::open(folder, &self.device)
    }
}

fn serve() -> Result<()> {
    let settings = std::env::args()
        .nth(1)
        .ok_or("benches/compare.py starts this program")?;
    let settings: Settings = serde_json::from_str(&settings)?;
    if settings.half {
        return Err("it is compared only in f32".into());
    }
    let mut peer = Peer {
        device: match settings.gpu {
            true => Device::vulkan(DeviceKind::DefaultDevice),
            false => Device::flex(),
        },
        on_gpu: settings.gpu,
        step: None,
    };
    for line in std::io::stdin().lock().lines() {
        println!("{}", peer.answer(serde_json::from_str(&line?)?)?);
    }
    Ok(())
}

fn main() {
    if let Err(error) = serve() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
