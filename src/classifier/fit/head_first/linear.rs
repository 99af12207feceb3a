//! The best linear layer on fixed vectors, under a task's own loss and a penalty on the weights.

use super::minimise::{dot, minimise, plus};
use crate::classifier::model::Model;
use crate::classifier::recipe::Recipe;
use crate::classifier::tasks::Truths;
use crate::{Batch, Device, Graph, Init, Pooling, Result, Session};

const WEIGHT: &str = "weight";
/// The bias is the weight of one more input, of this value. So the penalty, though it hardly holds the
/// bias back, keeps it finite for a label without examples.
const CONSTANT: f32 = 0.5;

/// Labelled vectors, each about 1 long.
pub(super) struct Rows {
    /// `[rows, width]`
    pub vectors: Vec<f32>,
    pub width: usize,
    pub truths: Truths,
}

/// `weight · x + bias`, where the weight is `[outputs, width]`.
pub(super) struct Layer {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Layer {
    pub fn apply(&self, x: &[f32]) -> impl Iterator<Item = f32> {
        let rows = self.weight.chunks(x.len()).zip(&self.bias);
        rows.map(|(row, bias)| dot(row, x) as f32 + bias)
    }
}

impl Rows {
    pub fn vector(&self, row: usize) -> &[f32] {
        &self.vectors[row * self.width..][..self.width]
    }

    /// The head of `model` for these `rows`, of which there must be one. It is fitted on the CPU, because each
    /// step waits for the last, and needs all the digits of f32.
    pub async fn fit(&self, rows: &[usize], model: &Model, recipe: &Recipe) -> Result<Layer> {
        let (outputs, truths) = (model.config.labels.0.len(), self.truths.subset(rows));
        let mut graph = Graph::new(rows.len(), 0);
        let sequences = graph.sequences(1);
        let input = graph.vectors(sequences, self.width + 1)?;
        let x = graph.pool(input, Pooling::First)?;
        let weight = graph.parameter(WEIGHT, &[outputs, self.width + 1], Init::Constant(0.0))?;
        let logits = graph.matmul_transposed(x, weight)?;
        let recipe = Recipe {
            label_smoothing: 0.0,
            ..*recipe
        };
        let targets = (model.task.rules()).loss(&mut graph, logits, &recipe, &truths)?;
        let mut session = Session::new(&Device::cpu(), graph)?;

        // Vectors around their mean take far fewer steps.
        let add =
            |sum: Vec<f32>, row: &usize| plus(&sum, 1.0 / rows.len() as f64, self.vector(*row));
        let mean = rows.iter().fold(vec![0.0; self.width], add);
        let centred = |row: &usize| plus(self.vector(*row), -1.0, &mean).into_iter();
        let values = Vec::from_iter(rows.iter().flat_map(|it| centred(it).chain([CONSTANT])));
        let batch = Batch::new(rows.len()).lengths(sequences, rows.iter().map(|_| 1));
        let batch = targets(batch.values(input, values), &truths)?;

        let (penalty, blank) = (penalty(&truths, outputs), session.state().await?);
        let objective = async |weights: &[f32]| {
            let mut state = blank.clone();
            state.entry(WEIGHT.into()).or_default().values = weights.into();
            session.restore(state)?;
            session.backward(&batch)?;
            let gradient = session.gradients().await?.remove(WEIGHT);
            Ok((
                session.take_metrics().await?.loss + 0.5 * penalty * dot(weights, weights),
                plus(&gradient.unwrap_or_default().values, penalty, weights),
            ))
        };
        let best = minimise(blank[WEIGHT].values.clone(), objective).await?;
        let rows = || {
            best.chunks(self.width + 1)
                .map(|it| it.split_at(self.width))
        };
        let bias = |(row, last): (&[f32], &[f32])| CONSTANT * last[0] - dot(row, &mean) as f32;
        Ok(Layer {
            weight: rows().flat_map(|it| it.0).copied().collect(),
            bias: rows().map(bias).collect(),
        })
    }
}

/// What half the weights' squares count beside the mean loss. For labels it is scikit-learn's `C` of 100,
/// and for a number its `alpha` of 1.
fn penalty(truths: &Truths, outputs: usize) -> f64 {
    let beside_the_sum = match truths {
        Truths::Label(_) => 0.01,
        // The loss is a mean over the labels too.
        Truths::Labels(_) => 0.01 / outputs as f64,
        Truths::Number(_) => 2.0,
    };
    beside_the_sum / truths.len() as f64
}
