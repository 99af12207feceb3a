//! Self-attention on "Life is short, eat dessert first", against PyTorch and a published table.

use serde::Deserialize;
use wgpu_attn::nn::SelfAttention;
use wgpu_attn::{Array, Batch, Device, FutureExt, Graph, Implementation, Result, Session};

use crate::fixture::{self, IMPLEMENTATIONS, TOLERANCE, assert_close};
use crate::suite::{On, Suite};

/// For each entry of the table, which was printed with five digits.
const PUBLISHED_TOLERANCE: f32 = 2e-4;

pub fn add(suite: &mut Suite) {
    for (label, way) in IMPLEMENTATIONS {
        suite.add(&format!("sentence::{label}"), On::F32, move |device| {
            let sentence = Sentence::load();
            let (context, weights) = sentence.attend(device, way).block_on()?;
            assert_close("context", &context, &sentence.context.concat(), TOLERANCE);
            if way == Implementation::Unfused {
                assert_close(
                    "weights",
                    &weights.unwrap(),
                    &sentence.weights.concat(),
                    TOLERANCE,
                );
            }
            Ok(())
        });
    }

    suite.add("sentence::published_table", On::F32, |device| {
        let mut sentence = Sentence::load();
        // The table's author projected the queries with the keys' matrix.
        sentence.w_query = sentence.w_key.clone();
        let (_, weights) = sentence
            .attend(device, Implementation::Unfused)
            .block_on()?;
        let (found, published) = (weights.unwrap(), sentence.published_weights.concat());
        assert_eq!(found.len(), published.len());
        // One by one, because most weights are too small to show in a norm.
        for (index, (found, published)) in found.into_iter().zip(published).enumerate() {
            assert_close(
                &format!("weight {index}"),
                &[found],
                &[published],
                PUBLISHED_TOLERANCE,
            );
        }
        Ok(())
    });
}

type Rows = Vec<Vec<f32>>;

#[derive(Deserialize)]
struct Sentence {
    x: Rows,
    w_query: Rows,
    w_key: Rows,
    w_value: Rows,
    weights: Rows,
    context: Rows,
    published_weights: Rows,
}

impl Sentence {
    fn load() -> Self {
        serde_json::from_slice(&fixture::read("sentence.json")).unwrap()
    }

    /// The context vectors, and the weights where the implementation gives them.
    async fn attend(
        &self,
        device: &Device,
        way: Implementation,
    ) -> Result<(Vec<f32>, Option<Vec<f32>>)> {
        let mut graph = Graph::new(1, 0);
        let sentence = graph.sequences(self.x.len());
        let x = graph.vectors(sentence, 16)?;
        let layer = SelfAttention::new(24, 28).implementation(way);
        let attended = layer.apply(&mut graph, "layer", x)?;
        graph.keep(attended.output)?;
        if let Some(weights) = attended.weights {
            graph.keep(weights)?;
        }

        let projections = [
            ("query", &self.w_query),
            ("key", &self.w_key),
            ("value", &self.w_value),
        ];
        let parameters = projections.map(|(part, rows)| {
            let (shape, values) = (vec![rows.len(), x.width()], rows.concat());
            (format!("layer.{part}.weight"), Array { shape, values })
        });
        let mut session = Session::with_weights(device, graph, parameters.into())?;
        let batch = Batch::new(1).lengths(sentence, [self.x.len()]);
        session.forward(&batch.values(x, self.x.concat()))?;

        let weights = match attended.weights {
            Some(weights) => Some(session.read(weights).await?),
            None => None,
        };
        Ok((session.read(attended.output).await?, weights))
    }
}
