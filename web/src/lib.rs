//! The library's workflow for JavaScript. It only converts: files and settings on the way in, and plain
//! objects on the way out.

#![cfg(target_family = "wasm")]

mod classifier;
mod max_index;
mod training;
mod values;

use serde_json::json;
use wasm_bindgen::prelude::*;
use wgpu_attn::{Device, DeviceOptions};

use values::{Answer, Listener, answer};

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// A device whose buffers are freed with it.
struct Opened(Device);

impl Opened {
    /// `auto`, `gpu` or `cpu`, with the base tier of kernels.
    async fn new(choice: &str) -> Result<Self, JsError> {
        let options = DeviceOptions {
            portable: true,
            ..DeviceOptions::default()
        };
        Ok(Self(Device::open(&choice.parse()?, &options).await?))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

/// Runs the cases of `wgpu-attn check` on the adapter, and tells how each compares with the CPU back end.
#[wasm_bindgen]
pub async fn check(listener: Listener) -> Answer {
    let (device, cases) = (Opened::new("gpu").await?, wgpu_attn::check::cases());
    for case in &cases {
        let it = case.against_cpu(&device.0, 0).await?;
        listener.tell(json!({"name": case.name(), "error": it.error, "passed": it.passed}));
    }
    answer(json!(cases.len()))
}
