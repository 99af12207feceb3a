//! Users' own ops.

use wgpu_attn::check::Case;
use wgpu_attn::custom::{Function, Matrix, Op};
use wgpu_attn::nn::Linear;
use wgpu_attn::{Batch, Device, FutureExt, Graph, Init, Result, Session, Tensor};

use crate::fixture::assert_close;
use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add("custom_op::passes_the_check", On::All, passes_the_check);
    suite.add("custom_op::mistakes_fail_it", On::F32, mistakes_fail_it);
    suite.add("custom_op::live_sizes", On::All, live_sizes);
    suite.add("custom_op::runs_checked", On::Gpu, runs_checked);
    suite.add("custom_op::wrong_wgsl", On::Gpu, wrong_wgsl);
    suite.add("custom_op::misuse", On::Cpu, misuse);
}

/// `y = log Σ mask · exp(x + bias)` for each row.
fn log_sum_exp() -> Op {
    let y = Function::by_row(
        ["x", "bias", "mask"],
        "fn each_row(row: u32, thread: u32) {
            var top = -1e30;
            for (var c = thread; c < x_columns(); c += THREADS) { top = max(top, x(row, c)); }
            top = row_max(top);
            var sum = 0.0;
            for (var c = thread; c < x_columns(); c += THREADS) {
                sum += mask(row, c) * exp(x(row, c) + bias(0u, c) - top);
            }
            sum = row_sum(sum);
            if thread == 0u { put(0u, top + log(sum)); }
        }",
        |[x, bias, mask], row, y| {
            let term = |c| mask.at(row, c) * (x.at(row, c) + bias.at(0, c)).exp();
            y[0] = (0..x.columns()).map(term).sum::<f32>().ln();
        },
    );
    let reads = ["x", "bias", "mask", "y", "d_y"];
    let share = "fn share(r: u32, c: u32) -> f32 {
        return d_y(r, 0u) * mask(r, c) * exp(x(r, c) + bias(0u, c) - y(r, 0u));
    }";
    let cpu = |[x, bias, mask, y, d_y]: [Matrix; 5], r, c| {
        d_y.at(r, 0) * mask.at(r, c) * (x.at(r, c) + bias.at(0, c) - y.at(r, 0)).exp()
    };
    let d_x = format!("{share} fn element(r: u32, c: u32) -> f32 {{ return share(r, c); }}");
    let d_bias = format!(
        "{share} fn element(only_row: u32, c: u32) -> f32 {{
            var sum = 0.0;
            for (var r = 0u; r < x_rows(); r++) {{ sum += share(r, c); }}
            return sum;
        }}"
    );
    let d_bias = Function::by_element(reads, d_bias, move |all, _, c| {
        (0..all[0].rows()).map(|r| cpu(all, r, c)).sum()
    });
    (Op::new("log_sum_exp", y).width(1))
        .gradient("x", Function::by_element(reads, d_x, cpu))
        .gradient("bias", d_bias)
}

/// `y = 2x`, with these factors in its shader and in its gradient.
fn double(in_shader: f32, in_gradient: f32) -> Op {
    let times = |name, wgsl: f32, cpu: f32| {
        let source =
            format!("fn element(r: u32, c: u32) -> f32 {{ return {wgsl:?} * {name}(r, c); }}");
        Function::by_element([name], source, move |[it], r, c| cpu * it.at(r, c))
    };
    Op::new("double", times("x", in_shader, 2.0))
        .gradient("x", times("d_y", in_gradient, in_gradient))
}

/// Between products, whose neighbours the f16 tier would keep in f16, and wider than a workgroup.
fn passes_the_check(device: &Device) -> Outcome {
    let case = Case::new("log-sum-exp", |setup| {
        let (x, mask) = (
            setup.variable(8)?,
            setup.data(72, |it| f32::from(it > 0.0))?,
        );
        let graph = setup.graph();
        graph.freeze("frozen.");
        let x = Linear::new(72).apply(graph, "frozen", x)?;
        let x = double(2.0, 2.0).apply(graph, &[x])?;
        let bias = graph.parameter("shift", &[72], Init::Constant(0.0))?;
        let y = log_sum_exp().apply(graph, &[x, bias, mask])?;
        graph.add(y, y)
    });
    let comparison = match device.adapter() {
        Some(_) => case.against_cpu(device, 0).block_on()?,
        None => case.against_finite_differences(0).block_on()?,
    };
    assert!(comparison.passed, "{comparison:?}");
    Ok(())
}

fn mistakes_fail_it(device: &Device) -> Outcome {
    let case = |op: Op| {
        Case::new("double", move |setup| {
            let x = setup.variable(3)?;
            op.apply(setup.graph(), &[x])
        })
    };
    let comparison = match device.adapter() {
        Some(_) => (case(double(2.001, 2.0)).against_cpu(device, 0)).block_on()?,
        None => (case(double(2.0, 2.2)).against_finite_differences(0)).block_on()?,
    };
    assert!(!comparison.passed, "{comparison:?}");
    Ok(())
}

/// One session, on batches that shrink, vanish and grow. One tensor is two of the inputs.
fn live_sizes(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(5);
    let x = graph.vectors(sequences, 4)?;
    let bias = graph.parameter("bias", &[4], Init::Constant(0.0))?;
    let y = log_sum_exp().apply(&mut graph, &[x, bias, x])?;
    let d_y = graph.upstream(y)?;
    let mut session = Session::new(device, graph)?;
    let mut rows_so_far = 0;
    for rows in [4, 1, 0, 5] {
        let batch = (Batch::new(1).lengths(sequences, [rows])).values(x, vec![2.0; 4 * rows]);
        let mut pass = session.training_forward(&batch)?;
        let expected = vec![2.0 + f32::ln(8.0); rows];
        assert_close("y", &pass.read(y).block_on()?, &expected, 1e-5);
        pass.backward(&[(d_y, &vec![4.0; rows])])?;
        rows_so_far += rows;
        let found = &session.gradients().block_on()?["bias"].values;
        assert_close("d_bias", found, &[rows_so_far as f32; 4], 1e-5);
    }
    Ok(())
}

/// The output of an op on a constant of two rows.
fn output(device: &Device, function: Function) -> Result<Vec<f32>> {
    let mut graph = Graph::new(1, 0);
    let x = graph.constant(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3)?;
    let y = Op::new("mine", function).apply(&mut graph, &[x])?;
    graph.keep(y)?;
    let mut session = Session::new(device, graph)?;
    session.forward(&Batch::new(1))?;
    session.read(y).block_on()
}

/// Two of the tiers run the built-in shaders without checks.
fn runs_checked(device: &Device) -> Outcome {
    let wgsl = "var<workgroup> tally: array<f32, 4>;
        fn each_row(row: u32, thread: u32) {
            if thread == 0u {
                // An index past the end is clamped, so this changes the last element.
                tally[u32(x(row, 0u)) + 4u] += 7.0;
                put(0u, tally[3]);
                put(1u, x(row, 3u) + x(2u, 0u) + x(0xffffffffu, 1u));
                put(3u, 9.0);
            }
        }";
    let found = output(device, Function::by_row(["x"], wgsl, |_, _, _| ()))?;
    assert_eq!(found, [7.0, 0.0, 0.0, 7.0, 0.0, 0.0]);
    Ok(())
}

fn wrong_wgsl(device: &Device) -> Outcome {
    let run = |wgsl| output(device, Function::by_element(["x"], wgsl, |_, _, _| 0.0));
    refuses(
        run("fn element(r: u32, c: u32) -> f32 {\n return z(r, c);\n}"),
        &["the forward", "mine", "`z`", ":2:"],
    );
    refuses(
        run("fn element(r: u32, c: u32) -> f32 { return r; }"),
        &["mine", "f32"],
    );
    refuses(run("{{ 1 }} {% for"), &["mine", "expected"]);
    refuses(run(""), &["`element`"]);
    refuses(
        run("@group(3) @binding(0) var<storage> own: array<f32>;
            fn element(r: u32, c: u32) -> f32 { return own[0]; }"),
        &["mine", "group: 3"],
    );
    // The device goes on.
    let found = run("fn element(r: u32, c: u32) -> f32 { return x(1u - r, c); }")?;
    assert_eq!(found, [4.0, 5.0, 6.0, 1.0, 2.0, 3.0]);
    Ok(())
}

fn misuse(device: &Device) -> Outcome {
    fn reading<const N: usize>(names: [&'static str; N]) -> Function {
        Function::by_element(names, "", |_, _, _| 0.0)
    }
    let mut graph = Graph::new(1, 0);
    let w = graph.parameter("w", &[2], Init::Constant(1.0))?;
    let mut apply = |op: Op, count| -> Result<Tensor> { op.apply(&mut graph, &vec![w; count]) };
    let op = || Op::new("mine", reading(["x"]));
    refuses(apply(op(), 2), &["mine", "[\"x\"]", "given 2"]);
    refuses(apply(Op::new("mine", reading([])), 0), &["1 to 7"]);
    refuses(apply(Op::new("mine", reading(["x", "x"])), 2), &["twice"]);
    for name in ["y", "", "a b", "_result"] {
        refuses(apply(Op::new("mine", reading([name])), 1), &["cannot name"]);
    }
    refuses(apply(op().gradient("z", reading(["x"])), 1), &["\"z\""]);
    refuses(
        apply(op().gradient("x", reading(["dy"])), 1),
        &["\"dy\"", "d_y"],
    );
    let twice = (op().gradient("x", reading(["x"]))).gradient("x", reading(["y"]));
    refuses(apply(twice, 1), &["two gradients"]);

    let y = apply(op(), 1)?;
    graph.upstream(y)?;
    refuses(
        Session::new(device, graph),
        &["mine", "\"x\" needs a gradient"],
    );
    Ok(())
}
