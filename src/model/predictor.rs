//! A trained model, ready to answer.

use super::calibration::fit_temperature;
use super::{
    AttentionMap, Capacity, Config, Evaluation, Explainer, Model, Network, Prediction, Purpose,
};
use crate::data::Dataset;
use crate::error::ensure;
use crate::{Device, Implementation, Result, Weights};

/// A batch has up to this many examples, and up to this many tokens unless one example has more.
const BATCH_EXAMPLES: usize = 128;
const BATCH_TOKENS: usize = 4096;
/// The temperature is one number, so a sample with this many logits is enough to fit it.
const CALIBRATION_LOGITS: usize = 4_000_000;

/// A [`Model`] on a device. It takes examples of any number and length, and a prediction does not
/// depend on the examples beside it.
#[derive(Debug)]
pub struct Predictor {
    device: Device,
    config: Config,
    temperature: f64,
    network: Network,
}

impl Predictor {
    /// The most tokens whose [attention](Self::attention) is given. It takes their square in memory.
    pub const LONGEST_EXPLAINED: usize = 1024;

    /// Fails if the weights are not those that the model's configuration needs.
    pub fn new(device: &Device, model: Model) -> Result<Self> {
        Ok(Self {
            network: network_for(device, &model.config, model.weights, 64)?,
            device: device.clone(),
            config: model.config,
            temperature: model.temperature,
        })
    }

    /// The model's labels, and the features that [encode](crate::data::Features::encode) its inputs.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// One prediction for each example, in order.
    pub async fn predict(&mut self, data: &Dataset) -> Result<Vec<Prediction>> {
        let logits = self.logits(data).await?;
        let rows = logits.chunks(self.config.labels.0.len());
        rows.map(|logits| Prediction::new(logits, self.temperature))
            .collect()
    }

    /// Scores labelled examples. A class past the model's own counts as a mistake.
    pub async fn evaluate(&mut self, data: &Dataset) -> Result<Evaluation> {
        self.make_room(data).await?;
        self.network.score(data, self.temperature).await
    }

    /// Fits the temperature to labelled examples that training did not see, and uses it from now
    /// on. Store it in [`Model::temperature`] to keep it.
    pub async fn calibrate(&mut self, data: &Dataset) -> Result<f64> {
        let logits = data.len().saturating_mul(self.config.labels.0.len());
        let stride = logits.div_ceil(CALIBRATION_LOGITS).max(1);
        let sample = data.subset(&Vec::from_iter((0..data.len()).step_by(stride)));
        let classes = sample.required_classes()?;
        ensure!(
            !classes.is_empty(),
            "calibration needs at least one example"
        );
        self.temperature = fit_temperature(&self.logits(&sample).await?, classes);
        Ok(self.temperature)
    }

    /// For each example, each token's share of the last attention: the mean over heads and queries.
    /// An example that is longer than [`Self::LONGEST_EXPLAINED`] gets none.
    pub async fn attention(&mut self, data: &Dataset) -> Result<Vec<Vec<f32>>> {
        let fits = |length: &usize| (1..=Self::LONGEST_EXPLAINED).contains(length);
        let longest = data.lengths().filter(fits).max().unwrap_or(1);
        let model = Model::new(self.config.clone(), self.network.session.weights().await?);
        let mut explainer = Explainer::of_last_layers(&self.device, model, longest, 1)?;
        let mut shares = vec![Vec::new(); data.len()];
        // One at a time, because an explanation holds a weight for each pair of tokens.
        for (example, _) in data.lengths().enumerate().filter(|(_, it)| fits(it)) {
            let explanations = explainer.explain(&data.subset(&[example])).await?;
            shares[example].extend(explanations[0].layers.iter().flat_map(AttentionMap::shares));
        }
        Ok(shares)
    }

    async fn logits(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        self.make_room(data).await?;
        self.network.logits(&data.unlabelled()).await
    }

    /// The room at least doubles, so a stream of ever longer examples seldom needs a new network.
    async fn make_room(&mut self, data: &Dataset) -> Result<()> {
        let (needed, room) = (data.longest(), self.network.capacity.longest);
        if needed > room {
            let weights = self.network.session.weights().await?;
            self.network = network_for(&self.device, &self.config, weights, needed.max(2 * room))?;
        }
        Ok(())
    }
}

fn network_for(
    device: &Device,
    config: &Config,
    weights: Weights,
    longest: usize,
) -> Result<Network> {
    let capacity = Capacity {
        examples: BATCH_EXAMPLES,
        longest,
        tokens: longest.max(BATCH_TOKENS),
    };
    Network::new(
        device,
        config,
        Some(weights),
        capacity,
        Purpose::Inference,
        Implementation::Fused,
    )
}
