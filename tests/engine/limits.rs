//! Sizes at and past what devices allow.

use wgpu_attn::nn::{Embedding, LayerNorm, Linear};
use wgpu_attn::{
    AdamW, Array, Attention, AttentionInputs, Batch, Device, FutureExt, Graph, Implementation,
    Pooling, Precision, Session, Tier,
};

use crate::edge_values::{product, through};
use crate::fixture::assert_close;
use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add(
        "limits::more_groups_than_an_axis_takes",
        On::F32,
        more_groups_than_an_axis_takes,
    );
    suite.add(
        "limits::a_table_past_the_binding_limit",
        On::Only(Tier::Base),
        a_table_past_the_binding_limit,
    );
    suite.add(
        "limits::a_layer_past_the_binding_limit",
        On::Only(Tier::Base),
        a_layer_past_the_binding_limit,
    );
    suite.add("limits::long_reductions", On::F32, long_reductions);
    suite.add(
        "limits::memory_of_long_attention",
        On::All,
        memory_of_long_attention,
    );
}

/// Narrow rows go 16 to a workgroup, so these take 65,537 of them.
fn more_groups_than_an_axis_takes(device: &Device) -> Outcome {
    let signs: Vec<f32> = (0..16 * 65_536 + 1)
        .map(|row| if row % 3 == 0 { 1.0 } else { -1.0 })
        .collect();
    let rows: Vec<f32> = signs
        .iter()
        .flat_map(|sign| [5.0 + 3.0 * sign, 5.0 - 3.0 * sign])
        .collect();
    let layer = |graph: &mut Graph, x| LayerNorm::new().learned(false).apply(graph, "norm", x);
    let (found, _) = through(device, (&rows, 2), layer, None)?;
    let expected: Vec<f32> = signs.iter().flat_map(|sign| [*sign, -sign]).collect();
    assert_close("norm", &found, &expected, 1e-5);
    Ok(())
}

/// The last row lies in a second buffer.
fn a_table_past_the_binding_limit(device: &Device) -> Outcome {
    const ROWS: usize = 131_073;
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(2);
    let ids = graph.ids(sequences)?;
    let found = (Embedding::new(ROWS, 256).sparse(true)).apply(&mut graph, "words", ids)?;
    let upstream = graph.upstream(found)?;
    let mut table = Array {
        shape: vec![ROWS, 256],
        values: (0..ROWS * 256).map(|index| (index / 256) as f32).collect(),
    };
    let mut session = Session::with_weights(
        device,
        graph,
        [("words.weight".into(), table.clone())].into(),
    )?;

    let batch = Batch::new(1)
        .lengths(sequences, [2])
        .values(upstream, vec![1.0; 512]);
    refuses(
        session.forward(&batch.clone().ids(ids, [0, 131_073])),
        &["id 131073", "131073 rows"],
    );
    let bags: [&[u32]; 2] = [&[131_072], &[2, 2, 131_070, 131_072]];
    session.train(&batch.bags(ids, bags), &AdamW::new(8.0))?;
    assert_eq!(
        session.read(found).block_on()?,
        [[131_072.0; 256], [131_073.0; 256]].concat()
    );

    // Adam's first step is the learning rate, against the gradient's sign.
    let trained = &session.weights().block_on()?["words.weight"];
    for row in [2, 131_070, 131_072] {
        table.values[256 * row..][..256].fill(row as f32 - 8.0);
    }
    assert_eq!(trained.shape, table.shape);
    assert!(
        (trained.values.iter().zip(&table.values))
            .all(|(found, right)| (found - right).abs() < 0.01)
    );
    Ok(())
}

fn a_layer_past_the_binding_limit(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(1);
    let x = graph.vectors(sequences, 256)?;
    Linear::new(131_073).apply(&mut graph, "wide", x)?;
    refuses(
        Session::new(device, graph),
        &["`wide.weight`", "[131073, 256]", "128.001 MiB", "128 MiB"],
    );
    Ok(())
}

/// Old versions of Mesa stop a shader's loops early. There the mean must be refused, not wrong.
fn long_reductions(device: &Device) -> Outcome {
    let ones = vec![1.0; 70_000];
    assert_eq!(
        product(device, (&ones, 70_000), (ones.clone(), 1))?,
        [70_000.0]
    );

    // A power of two of terms, each of which is then exact.
    match through(
        device,
        (&[1.0; 1 << 17], 1),
        |graph, x| graph.pool(x, Pooling::Mean),
        None,
    ) {
        Ok((mean, _)) => assert_eq!(mean, [1.0]),
        Err(refusal) => assert!(
            refusal
                .to_string()
                .contains("Mesa's software driver stops at"),
            "{refusal}"
        ),
    }
    Ok(())
}

fn memory_of_long_attention(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(16_384);
    let mut input = || {
        graph
            .vectors(sequences, 64)
            .and_then(|x| graph.watch(x).map(|()| x))
    };
    let inputs = AttentionInputs::new(input()?, input()?, input()?);
    let attended = graph.attention(inputs, Attention::new(1), Implementation::Fused)?;
    graph.upstream(attended.output)?;
    // The eight arrays themselves are 32 MiB. In f16, five have a twin of half their size.
    let arrays = if device.precision() == Precision::F16 {
        42
    } else {
        32
    };
    let mebibytes = Session::new(device, graph)?.footprint().bytes >> 20;
    assert!((arrays..arrays + 4).contains(&mebibytes), "{mebibytes} MiB");
    Ok(())
}
