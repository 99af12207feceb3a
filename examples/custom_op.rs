//! An op of your own, checked as the built-in ones are: `y = x + a·x²`, with a learned `a` for each
//! column.

use wgpu_attn::check::Case;
use wgpu_attn::custom::{Function, Op};
use wgpu_attn::{Device, DeviceChoice, FutureExt, Init};

fn bend() -> Op {
    let y = Function::by_element(
        ["x", "a"],
        "fn element(r: u32, c: u32) -> f32 { return x(r, c) * (1.0 + a(0u, c) * x(r, c)); }",
        |[x, a], r, c| x.at(r, c) * (1.0 + a.at(0, c) * x.at(r, c)),
    );
    let d_x = Function::by_element(
        ["x", "a", "d_y"],
        "fn element(r: u32, c: u32) -> f32 { return d_y(r, c) * (1.0 + 2.0 * a(0u, c) * x(r, c)); }",
        |[x, a, d_y], r, c| d_y.at(r, c) * (1.0 + 2.0 * a.at(0, c) * x.at(r, c)),
    );
    // `a` is one row, and its gradient is a sum over the batch's.
    let d_a = Function::by_element(
        ["x", "d_y"],
        "fn element(only_row: u32, c: u32) -> f32 {
            var sum = 0.0;
            for (var r = 0u; r < x_rows(); r++) { sum += d_y(r, c) * x(r, c) * x(r, c); }
            return sum;
        }",
        |[x, d_y], _, c| {
            let term = |r| d_y.at(r, c) * x.at(r, c).powi(2);
            (0..x.rows()).map(term).sum()
        },
    );
    Op::new("bend", y).gradient("x", d_x).gradient("a", d_a)
}

fn main() -> wgpu_attn::Result<()> {
    let case = Case::new("bend", |setup| {
        let x = setup.variable(7)?;
        let a = setup.graph().parameter("a", &[7], Init::Constant(0.5))?;
        bend().apply(setup.graph(), &[x, a])
    });
    let gradients = case.against_finite_differences(0).block_on()?;
    println!("against finite differences: {gradients:?}");
    let gpu = Device::open(&DeviceChoice::Gpu, &Default::default()).block_on()?;
    let shaders = case.against_cpu(&gpu, 0).block_on()?;
    println!("{gpu} against the CPU: {shaders:?}");
    assert!(gradients.passed && shaders.passed);
    Ok(())
}
