//! Printing that does not panic when the reader has gone.

use std::io;

use serde_json::{Value, json};
use wgpu_attn::Device;

/// A line of the result. It returns the error of a closed pipe.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($text)*)
    }};
}

/// A line for the person watching. Work goes on if nobody is.
macro_rules! note {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

pub(super) use {note, say};

pub(super) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

pub(super) fn device_json(device: &Device) -> Value {
    match device.adapter() {
        None => {
            json!({"kind": "cpu", "name": device.to_string(), "threads": rayon::current_num_threads()})
        }
        Some(info) => json!({
            "kind": "gpu",
            "name": info.name,
            "backend": info.backend.to_str(),
            "driver": format!("{} {}", info.driver, info.driver_info),
            "software": info.device_type == wgpu::DeviceType::Cpu,
        }),
    }
}
