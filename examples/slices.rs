//! Attention and its gradients on plain slices.

use wgpu_attn::{Attention, Device, FutureExt, Slices};

fn main() -> wgpu_attn::Result<()> {
    let device = Device::auto().block_on()?;

    // One sequence with one query and room for three keys, of which two count. Heads are 1 wide.
    let (query, key, value) = ([0.0], [1.0, 2.0, f32::NAN], [10.0, 20.0, f32::NAN]);
    let results = Slices::new([1, 1, 3], &query, &key, &value)
        .key_lengths(&[2])
        .upstream(&[1.0])
        .attend(&device, Attention::new(1))
        .block_on()?;

    let [d_query, _, d_value] = results.gradients.unwrap_or_default();
    println!(
        "output {:?}, gradients {d_query:?} and {d_value:?}",
        results.output
    );
    assert!((results.output[0] - 15.0).abs() < 1e-4);
    Ok(())
}
