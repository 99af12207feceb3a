//! Printing that does not panic when the reader has gone, and writing files.

pub(super) mod cells;
mod file;

use std::io;

use console::{Alignment, measure_text_width, pad_str};
use serde_json::{Value, json};
use wgpu_attn::Device;

pub(super) use file::{Kind, OutputFile, Refusal};
pub(super) use wgpu_attn::report::wording::printable;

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

/// Labels for a table: printable, and padded to the width of the widest or of the heading, which
/// is returned first.
pub(super) fn column(heading: &str, labels: &[String]) -> (String, Vec<String>) {
    let labels: Vec<_> = labels.iter().map(|label| printable(label)).collect();
    let width =
        (labels.iter().map(|label| measure_text_width(label))).fold(heading.len(), usize::max);
    let pad = |text: &str| pad_str(text, width, Alignment::Left, None).into_owned();
    (
        pad(heading),
        labels.iter().map(|label| pad(label)).collect(),
    )
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.2} %", 100.0 * share)
}

pub(super) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

pub(super) fn is_software(device: &Device) -> bool {
    device
        .adapter()
        .is_some_and(|info| info.device_type == wgpu::DeviceType::Cpu)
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
            "software": is_software(device),
        }),
    }
}
