//! A trained model, ready to answer.

use rayon::prelude::*;

use super::{AttentionMap, Capacity, Config, Explainer, Model, Network, Role};
use crate::classifier::encoders::Dataset;
use crate::classifier::files::Inputs;
use crate::classifier::tasks::{Evaluation, Prediction, Task};
use crate::error::ensure;
use crate::{Device, Implementation, Result};

/// A batch has up to this many examples, and up to this many tokens unless one example has more.
const BATCH_EXAMPLES: usize = 128;
const BATCH_TOKENS: usize = 4096;
/// On the CPU it has fewer where the widest activation would have more values than this, and leave the cache.
const CACHED_VALUES: usize = 3 << 19;
const FEWEST_TOKENS: usize = 1024;
/// Fewer outputs are decoded sooner than a thread wakes.
const OUTPUTS_A_TASK: usize = 1 << 14;
/// Calibration fits few numbers, so a sample with this many outputs is enough.
const CALIBRATION_LOGITS: usize = 4_000_000;

/// A [`Model`] on a device. It takes examples of any number and length, and a prediction does not
/// depend on the examples beside it.
#[derive(Debug)]
pub struct Predictor {
    device: Device,
    network: Network,
}

impl Predictor {
    /// The most tokens whose [attention](Self::attention) is given. It takes their square in memory.
    pub const LONGEST_EXPLAINED: usize = 1024;

    /// Fails if the weights are not those that the model's configuration needs.
    pub fn new(device: &Device, model: Model) -> Result<Self> {
        Ok(Self {
            network: network_for(device, model, 64)?,
            device: device.clone(),
        })
    }

    /// The model's labels, and the features that [encode](crate::data::Features::encode) its inputs.
    pub fn config(&self) -> &Config {
        &self.network.model.config
    }

    /// What the model answers with.
    pub fn task(&self) -> &Task {
        &self.network.model.task
    }

    /// The model, with any [calibration](Self::calibrate).
    pub async fn model(&mut self) -> Result<Model> {
        self.network.current().await
    }

    /// Encodes examples, and [predicts](Self::predict) them.
    pub async fn answer(&mut self, inputs: &Inputs) -> Result<Vec<Prediction>> {
        let model = &self.network.model;
        let placed = (model.columns.texts.len() > 1).then(|| model.hints().placed(inputs.clone()));
        let (data, _) = (model.config.features).encode(placed.as_ref().unwrap_or(inputs))?;
        self.predict(&data).await
    }

    /// One prediction for each example, in order.
    pub async fn predict(&mut self, data: &Dataset) -> Result<Vec<Prediction>> {
        let logits = self.logits(data).await?;
        let (model, labels) = (&self.network.model, self.config().labels.0.len());
        let decode = |row| model.task.predict(row, model.temperature);
        let rows = logits.par_chunks(labels);
        rows.with_min_len(OUTPUTS_A_TASK.div_ceil(labels))
            .map(decode)
            .collect()
    }

    /// Scores labelled examples. A label past the model's own counts as a mistake.
    pub async fn evaluate(&mut self, data: &Dataset) -> Result<Evaluation> {
        self.make_room(data).await?;
        self.network.evaluate(data).await
    }

    /// Fits the temperature, and any thresholds, to labelled examples that training did not see, and
    /// uses them from now on. It gives the temperature; [`Self::model`] has all.
    pub async fn calibrate(&mut self, data: &Dataset) -> Result<f64> {
        ensure!(!data.is_empty(), "calibration needs at least one example");
        let logits = data.len().saturating_mul(self.config().labels.0.len());
        let stride = logits.div_ceil(CALIBRATION_LOGITS).max(1);
        let sample = data.subset(&Vec::from_iter((0..data.len()).step_by(stride)));
        let (truths, logits) = (sample.required_truths()?, self.logits(&sample).await?);
        let model = &mut self.network.model;
        model.temperature = model.task.rules_mut().calibrate(&logits, truths)?;
        Ok(model.temperature)
    }

    /// For each example, each token's share of the last attention: the mean over heads and queries.
    /// An example that is longer than [`Self::LONGEST_EXPLAINED`] gets none.
    pub async fn attention(&mut self, data: &Dataset) -> Result<Vec<Vec<f32>>> {
        let fits = |length: &usize| (1..=Self::LONGEST_EXPLAINED).contains(length);
        let longest = data.lengths().filter(fits).max().unwrap_or(1);
        let model = self.model().await?;
        let mut explainer = Explainer::of_last_layers(&self.device, model, longest, 1)?;
        let mut shares = vec![Vec::new(); data.len()];
        // One at a time, because an explanation holds a weight for each pair of tokens.
        for (example, _) in data.lengths().enumerate().filter(|(_, it)| fits(it)) {
            let explanations = explainer.explain(&data.subset(&[example])).await?;
            shares[example].extend(explanations[0].layers.iter().flat_map(AttentionMap::shares));
        }
        Ok(shares)
    }

    pub(crate) async fn logits(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        self.make_room(data).await?;
        self.network.logits(data).await
    }

    /// The room doubles up to the length limit, so a stream of ever longer examples seldom needs a new network.
    async fn make_room(&mut self, data: &Dataset) -> Result<()> {
        let (needed, room) = (data.longest(), self.network.capacity.longest);
        if needed > room {
            let model = self.model().await?;
            let doubled = (2 * room).min(model.config.features.max_len().unwrap_or(usize::MAX));
            self.network = network_for(&self.device, model, needed.max(doubled))?;
        }
        Ok(())
    }
}

fn network_for(device: &Device, model: Model, longest: usize) -> Result<Network> {
    let cached = CACHED_VALUES / model.config.architecture.widest().max(1);
    let tokens = match device.gpu() {
        Some(_) => BATCH_TOKENS,
        None => cached.clamp(FEWEST_TOKENS, BATCH_TOKENS),
    };
    let capacity = Capacity {
        examples: BATCH_EXAMPLES,
        longest,
        tokens: longest.max(tokens),
    };
    ensure!(!model.weights.is_empty(), "the model's tensors are missing");
    let role = Role::Predicting {
        implementation: Implementation::Fused,
        explained_layers: 0,
    };
    Network::of(device, model, capacity, role)
}
