//! Calls that could pass without any effect. Each has one, or is refused.

use std::path::Path;

use wgpu_attn::model::{Capacity, Model, Network, Purpose};
use wgpu_attn::nn::Linear;
use wgpu_attn::{
    AdamW, Batch, Device, FutureExt, Graph, Implementation, Init, Result, Session, Tier,
};

use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite, listed_tiers};

pub fn add(suite: &mut Suite) {
    suite.add("silent::late_rates", On::Cpu, late_rates);
    suite.add("silent::linear_path", On::Cpu, linear_path);
    suite.add("silent::wrong_rates", On::Cpu, wrong_rates);
    suite.add("silent::batches", On::Cpu, batches);
    suite.add("silent::restore", On::Cpu, restore);
    suite.add("silent::mistyped_tiers", On::Cpu, |_| {
        assert_eq!(listed_tiers("base, f16"), Ok(vec![Tier::Base, Tier::F16]));
        assert_eq!(listed_tiers("none"), Ok(Vec::new()));
        for list in ["", "bsae", "base,subgroup", "base f16", "f16x", "none,base"] {
            assert!(listed_tiers(list).is_err(), "{list}");
        }
        Ok(())
    });
}

type Rules = fn(&mut Graph);

/// Three layers, with rules from before and after they are added.
fn layers(device: &Device, before: Rules, after: Rules) -> Result<Session> {
    let mut graph = Graph::new(1, 0);
    before(&mut graph);
    let mut x = graph.constant(vec![1.0, -2.0, 3.0], 3)?;
    for name in ["low", "middle", "top"] {
        x = Linear::new(3).apply(&mut graph, name, x)?;
    }
    graph.cross_entropy(x, 0.0)?;
    after(&mut graph);
    Session::new(device, graph)
}

fn step(session: &mut Session) -> Result<()> {
    session.train(&Batch::new(1).labels([1]), &AdamW::new(0.1))
}

fn late_rates(device: &Device) -> Outcome {
    let rules: Rules = |graph| {
        graph.freeze("low.");
        graph.scale_learning_rate("top.", 20.0);
    };
    let (mut early, mut late) = (
        layers(device, rules, |_| ())?,
        layers(device, |_| (), rules)?,
    );
    let first = late.weights().block_on()?;
    step(&mut early)?;
    step(&mut late)?;
    assert!(late.state().block_on()? == early.state().block_on()?);
    assert_eq!(
        late.weights().block_on()?["low.weight"],
        first["low.weight"]
    );
    // The backward stops at the same place.
    assert_eq!(format!("{late:?}"), format!("{early:?}"));
    Ok(())
}

/// Training that goes on from a model leaves its linear path as it is.
fn linear_path(device: &Device) -> Outcome {
    let model =
        Model::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/linear-path"))?;
    assert!(model.weights.contains_key("linear.weight"));
    let capacity = Capacity {
        examples: 1,
        longest: 1,
        tokens: 1,
    };
    let purpose = Purpose::Training {
        label_smoothing: 0.0,
        seed: 0,
    };
    let (weights, fused) = (Some(model.weights.clone()), Implementation::Fused);
    let mut network = Network::new(device, &model.config, weights, capacity, purpose, fused)?;
    let learning = network.session.gradients().block_on()?;
    assert_eq!(learning.len(), model.weights.len() - 1);
    assert!(!learning.contains_key("linear.weight"));
    Ok(())
}

fn wrong_rates(device: &Device) -> Outcome {
    let build = |rules| layers(device, |_| (), rules);
    refuses(
        build(|graph| graph.freeze("midle.")),
        &["freeze", "\"midle.\"", "nearest is \"middle.weight\""],
    );
    refuses(
        build(|graph| graph.scale_learning_rate("head", 2.0)),
        &["scale_learning_rate", "\"head\""],
    );
    refuses(
        build(|graph| graph.scale_learning_rate("top", f32::NAN)),
        &["\"top\"", "NaN"],
    );
    refuses(
        layers(
            device,
            |it| it.freeze(""),
            |it| it.scale_learning_rate("top", 1.0),
        ),
        &["`top.weight` was frozen"],
    );
    Ok(())
}

fn batches(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(2);
    let x = graph.vectors(sequences, 1)?;
    let w = graph.parameter("w", &[1, 2], Init::Constant(1.0))?;
    let y = graph.matmul(x, w)?;
    let targets = graph.squared_error(y)?;
    let mut session = Session::new(device, graph)?;
    let good = (Batch::new(1).lengths(sequences, [1]))
        .values(x, &[1.0])
        .numbers(targets, [0.0; 2]);

    let unchanged = good.clone().unchanged(x);
    refuses(session.forward(&unchanged), &["unchanged", "holds 0"]);
    session.forward(&good)?;
    session.forward(&unchanged)?;
    refuses(
        session.forward(&unchanged.lengths(sequences, [2])),
        &["needs 2", "holds 1"],
    );
    refuses(
        session.forward(&good.clone().values(w, &[2.0; 2])),
        &["[1, 2]", "not an input"],
    );
    for whole in [Batch::new(2), Batch::new(2).labels([0, 0])] {
        refuses(
            session.backward(&good.clone().within(&whole)),
            &["within", "no labels"],
        );
    }
    refuses(session.update(&AdamW::default()), &["no backward"]);

    let mut graph = Graph::new(1, 0);
    let w = graph.parameter("w", &[1], Init::Constant(1.0))?;
    let batch = Batch::new(1).values(graph.upstream(w)?, &[1.0]).labels([0]);
    refuses(Session::new(device, graph)?.backward(&batch), &["0 losses"]);
    Ok(())
}

fn restore(device: &Device) -> Outcome {
    let [mut unbroken, mut restored] = [(); 2].map(|()| layers(device, |_| (), |_| ()).unwrap());
    let state = unbroken.state().block_on()?;
    restored.backward(&Batch::new(1).labels([2]))?;
    restored.restore(state.clone())?;
    step(&mut unbroken)?;
    step(&mut restored)?;
    assert!(restored.state().block_on()? == unbroken.state().block_on()?);

    let mut frozen = layers(device, |it| it.freeze("low."), |_| ())?;
    frozen.restore(unbroken.state().block_on()?)?;
    assert!(frozen.weights().block_on()? == unbroken.weights().block_on()?);
    Ok(())
}
