//! Sizes at and past what devices allow.

use wgpu_attn::nn::{Embedding, LayerNorm};
use wgpu_attn::{
    Attention, AttentionInputs, Device, Graph, Implementation, Pooling, Session, Tier,
};

use crate::edge_values::{product, through};
use crate::fixture::assert_close;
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

fn a_table_past_the_binding_limit(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(1);
    let ids = graph.ids(sequences)?;
    Embedding::new(131_073, 256).apply(&mut graph, "words", ids)?;
    let refusal = Session::new(device, graph).unwrap_err().to_string();
    for fact in ["`words.weight`", "[131073, 256]", "128.001 MiB", "128 MiB"] {
        assert!(refusal.contains(fact), "{refusal}");
    }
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
    // The eight arrays themselves are 32 MiB.
    let mebibytes = Session::new(device, graph)?.footprint().bytes >> 20;
    assert!((32..36).contains(&mebibytes), "{mebibytes} MiB");
    Ok(())
}
