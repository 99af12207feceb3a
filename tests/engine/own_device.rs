//! The low level, on a device of the caller's with WebGPU's default limits.

use wgpu_attn::kernels::{
    AttentionCall, AttentionGradients, KernelOptions, Kernels, Lengths, View,
};
use wgpu_attn::{AdamW, Attention, Causal, Device, Error, FutureExt, Tier};

use crate::caller::{Own, Solved, plain_call};
use crate::misuse::refuses;
use crate::reference::Problem;
use crate::suite::{On, Outcome, Suite};
use crate::training::Classifier;

pub fn add(suite: &mut Suite) {
    for (name, test) in [
        ("padded_by_head", padded_by_head as fn(&Own) -> Outcome),
        ("packed_in_one_buffer", packed_in_one_buffer),
        ("bounded_submits", bounded_submits),
        ("refusals", refusals),
        ("memory_stays_flat", memory_stays_flat),
        ("device_loss", device_loss),
    ] {
        suite.add(
            &format!("own_device::{name}"),
            On::Only(Tier::Base),
            move |_| test(&Own::new()),
        );
    }
}

/// The padding holds NaN going in, and must hold zeros coming out.
fn padded_by_head(own: &Own) -> Outcome {
    let kernels = Kernels::new(&own.device)?;
    let is_rich = |problem: &Problem| {
        problem.sequences() > 1 && problem.mask.is_some() && problem.bias.is_some()
    };
    let rich = (0..).map(Problem::random).filter(is_rich).take(2);
    let has_all_positions = |it: &Problem| {
        let has_all = it.window.is_some() && it.rotary.is_some() && it.relative_bias.is_some();
        has_all && it.sequences() > 1 && it.mask.is_some()
    };
    let positioned = (0..)
        .map(Problem::random_with_positions)
        .filter(has_all_positions);
    for mut problem in rich
        .chain(positioned.take(1))
        .chain([Problem::random(40_000)])
    {
        problem.dropout = 0.0;
        let Solved {
            output,
            gradients,
            bias_gradient,
            ..
        } = own.solve(&kernels, &problem)?;
        (problem.solve(|_| true)).assert_is(&output, &gradients, bias_gradient.as_deref(), 1e-5);
    }
    Ok(())
}

/// Each token's query, key and value lie side by side after an odd offset, and so do their gradients.
fn packed_in_one_buffer(own: &Own) -> Outcome {
    const OFFSET: usize = 67;
    const WIDTH: usize = 70;
    let lengths = [5, 0, 9];
    let mut problem = Problem::plain(
        0,
        [1, 1],
        [9; 2],
        [lengths.into(), lengths.into()],
        [WIDTH; 2],
    );
    problem.rotary = Some(100.0);
    let pack = |arrays: &[Vec<f32>]| -> Vec<f32> {
        let rows = (0..5).chain(18..27).flat_map(|row| {
            arrays
                .iter()
                .map(move |array| &array[row * WIDTH..][..WIDTH])
        });
        rows.flatten().copied().collect()
    };
    let input = own.buffer(&[vec![f32::NAN; OFFSET], pack(&problem.arrays[..3])].concat());
    let (d_output, d_input) = (
        own.buffer(&pack(&problem.arrays[3..])),
        own.junk(OFFSET + 14 * 3 * WIDTH),
    );
    let output = own.junk(14 * WIDTH);
    let parts = |buffer| {
        let joined = View::by_row(buffer).row_stride(3 * WIDTH);
        [0, 1, 2].map(|part| joined.offset(OFFSET + part * WIDTH))
    };

    let [query, key, value] = parts(&input);
    let call = AttentionCall {
        query,
        key,
        value,
        settings: problem.settings(),
        ..plain_call(&lengths, [1, WIDTH], [&input, &output])
    };
    let [query, key, value] = parts(&d_input);
    let gradients = AttentionGradients {
        output: View::by_row(&d_output),
        query,
        key,
        value,
        bias: None,
    };
    let forward = Kernels::new(&own.device)?.attention(&call)?;
    own.submit(&forward);
    own.submit(&forward.backward(&gradients)?);

    let (answer, d_input) = (problem.solve(|_| true), own.read(&d_input));
    crate::fixture::assert_close("output", &own.read(&output), &pack(&[answer.output]), 1e-5);
    crate::fixture::assert_close(
        "gradients",
        &d_input[OFFSET..],
        &pack(&answer.gradients),
        1e-5,
    );
    assert!(d_input[..OFFSET].iter().all(|value| value.is_nan()));
    Ok(())
}

fn bounded_submits(own: &Own) -> Outcome {
    let with_budget = |flops| {
        let options = KernelOptions {
            flops_per_submit: Some(flops),
            ..KernelOptions::default()
        };
        Kernels::with_options(&own.device, options)
    };
    // Planned only: 4 × 8 × 32,768² × 64 operations are 2.2 × 10¹².
    let [input, output] = [(); 2].map(|()| own.junk(32_768 * 8 * 64));
    let long = plain_call(&[32_768], [8, 64], [&input, &output]);
    assert!(
        (22..=24).contains(
            &with_budget(100_000_000_000)?
                .attention(&long)?
                .parts()
                .len()
        )
    );
    assert!(Kernels::new(&own.device)?.attention(&long)?.parts().len() >= 6);

    // A window leaves 3 of the 512 tiles of keys.
    let settings = long.settings.window(64);
    let local = with_budget(1_000_000_000)?.attention(&AttentionCall { settings, ..long })?;
    assert!((13..=14).contains(&local.parts().len()));

    let mut problem = Problem::plain(0, [2, 2], [257; 2], [vec![257], vec![257]], [8, 8]);
    (problem.causal, problem.dropout) = (Some(Causal::TopLeft), 0.1);
    let (whole, split) = (
        own.solve(&with_budget(u64::MAX)?, &problem)?,
        own.solve(&with_budget(1)?, &problem)?,
    );
    assert!((whole.output, whole.gradients) == (split.output, split.gradients));
    assert_eq!((whole.submits, split.submits), (2, 3 * 2 * 5));
    Ok(())
}

fn refusals(own: &Own) -> Outcome {
    let kernels = Kernels::new(&own.device)?;
    let [input, output, small] = [48, 48, 17].map(|len| own.junk(len));
    let good = plain_call(&[3], [2, 8], [&input, &output]);
    let refused = |call, facts: &[&str]| refuses(kernels.attention(&call), facts);
    assert_eq!(kernels.attention(&good)?.parts().len(), 1);

    refused(
        AttentionCall {
            key: good.key.offset(1),
            ..good
        },
        &["attention", "`key`", "196 bytes", "192"],
    );
    refused(
        AttentionCall {
            value: good.value.row_stride(usize::MAX),
            ..good
        },
        &["`value`", "192"],
    );
    refused(
        AttentionCall {
            bias: Some(View::relative(&small, 4)),
            ..good
        },
        &["`bias`", "72 bytes", "68"],
    );
    refused(
        AttentionCall {
            key: View::relative(&input, 1),
            ..good
        },
        &["`key`", "relative"],
    );
    refused(
        AttentionCall {
            mask: Some(View::by_head(&small)),
            ..good
        },
        &["`mask`", "[1, 2, 3, 3]"],
    );
    refused(
        AttentionCall {
            output: good.query,
            ..good
        },
        &["`output`", "`query`", "share"],
    );
    refused(
        AttentionCall {
            key_width: 257,
            ..good
        },
        &["257", "256"],
    );
    refused(
        AttentionCall {
            settings: Attention::new(0),
            ..good
        },
        &["heads"],
    );
    refused(
        AttentionCall {
            output: good.output.row_stride(0),
            ..good
        },
        &["`output`", "overlap"],
    );
    let (forward, results) = (kernels.attention(&good)?, own.junk(4 * 48));
    let shared = View::by_row(&results);
    let gradients = AttentionGradients {
        output: good.query,
        query: shared,
        key: shared,
        value: shared,
        bias: None,
    };
    refuses(
        forward.backward(&gradients),
        &["`gradients.query` and `gradients.key`"],
    );
    let gradients = AttentionGradients {
        key: shared.offset(48),
        value: shared.offset(96),
        bias: Some(shared.offset(144)),
        ..gradients
    };
    refuses(
        forward.backward(&gradients),
        &["`gradients.bias` needs a `bias`"],
    );
    let lengths = Lengths::Packed {
        query_lengths: &[3],
        key_lengths: &[1, 2],
    };
    refused(
        AttentionCall { lengths, ..good },
        &["1 sequences", "keys for 2"],
    );
    let lengths = Lengths::Padded {
        sequences: 1,
        queries: 3,
        keys: 3,
        query_lengths: None,
        key_lengths: Some(&[4]),
    };
    refused(AttentionCall { lengths, ..good }, &["4 keys", "room for 3"]);

    let uniform = own.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 192,
        usage: wgpu::BufferUsages::UNIFORM,
        mapped_at_creation: false,
    });
    refused(
        AttentionCall {
            query: View::by_row(&uniform),
            ..good
        },
        &["`query`", "STORAGE"],
    );
    let destroyed = own.junk(48);
    destroyed.destroy();
    refused(
        AttentionCall {
            query: View::by_row(&destroyed),
            ..good
        },
        &["attention", "destroyed"],
    );

    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = instance.request_adapter(&Default::default()).block_on()?;
    refuses(
        kernels.clone().into_f16(&adapter, &own.queue).block_on(),
        &["f16", "lacks", "SHADER_F16"],
    );
    Ok(())
}

fn memory_stays_flat(own: &Own) -> Outcome {
    let mut model = Classifier::new(
        &Device::from_kernels(Kernels::new(&own.device)?, &own.queue),
        0,
    )?;
    let mut allocated_after =
        |batches: &mut dyn Iterator<Item = [usize; 2]>| -> wgpu_attn::Result<_> {
            for lengths in batches {
                model
                    .session
                    .train(&model.batch(&lengths), &AdamW::default())?;
            }
            model.session.finish().block_on()?;
            // Some back ends keep no such account.
            let report = own
                .device
                .generate_allocator_report()
                .map(|it| it.total_allocated_bytes);
            Ok((report, model.session.footprint().bytes))
        };
    let before = allocated_after(&mut [[Classifier::LONGEST; 2]].into_iter())?;
    assert_eq!(
        allocated_after(&mut (0..200).map(|step| [step % 7, 1 + step % 13]))?,
        before
    );
    Ok(())
}

fn device_loss(own: &Own) -> Outcome {
    let mut model = Classifier::new(
        &Device::from_kernels(Kernels::new(&own.device)?, &own.queue),
        0,
    )?;
    let batch = model.batch(&[3, 4]);
    model.session.train(&batch, &AdamW::default())?;
    model.session.finish().block_on()?;
    own.device.destroy();
    let outcome = (model.session.train(&batch, &AdamW::default()))
        .and_then(|()| model.session.weights().block_on());
    assert!(matches!(outcome, Err(Error::Device(_))), "{outcome:?}");
    Ok(())
}
