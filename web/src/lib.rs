//! What the page's worker calls: the library's trainer and kernel checks, for JavaScript.

#![cfg(target_family = "wasm")]

mod training;

use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wgpu_attn::{Device, DeviceChoice, Tier, check};

/// A result that JavaScript gets as a plain object, or as an exception.
type Answer = Result<JsValue, JsError>;

fn answer(value: Value) -> Answer {
    js_sys::JSON::parse(&value.to_string()).map_err(|_| JsError::new("an answer is not JSON"))
}

/// The browser's adapter, with the base tier of kernels.
#[wasm_bindgen]
pub struct Gpu(Device);

#[wasm_bindgen]
impl Gpu {
    /// It takes a software adapter if the browser offers no other.
    pub async fn open() -> Result<Self, JsError> {
        console_error_panic_hook::set_once();
        let device = Tier::Base.open(&DeviceChoice::Gpu, Default::default());
        Ok(Self(device.await?))
    }

    /// The names of the cases of `wgpu-attn check`.
    pub fn cases() -> Vec<String> {
        check::cases().iter().map(|it| it.name().into()).collect()
    }

    /// Compares one of them with the CPU back end.
    pub async fn check(&self, name: String) -> Answer {
        let case = check::cases().into_iter().find(|it| it.name() == name);
        let case = case.ok_or_else(|| JsError::new(&format!("there is no case {name:?}")))?;
        let comparison = case.against_cpu(&self.0, 0).await?;
        answer(json!({"error": comparison.error, "passed": comparison.passed}))
    }
}
