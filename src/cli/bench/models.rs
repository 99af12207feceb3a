//! Work on whole models. Each is set up by the settings that a user would give to `train`.

use std::fmt::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wgpu_attn::data::{Features, MaxIndex};
use wgpu_attn::files::DataFile;
use wgpu_attn::fit::{Job, Settings};
use wgpu_attn::model::Model as Saved;
use wgpu_attn::train::{Schedule, Trainer};
use wgpu_attn::{Array, Device, FutureExt, Session};

use super::folder::{Case, Folder};
use super::timing::Repeatable;
use super::{checkpoint, texts};

/// More would check no more and take longer.
const CHECKED_EXAMPLES: usize = 32;
/// The weights of a cut-down table of tokens, which are enough for its rows to sleep.
const CUT_DOWN_TABLE: usize = 12_000_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Model {
    /// What `train` makes without arguments.
    #[serde(rename = "max-index")]
    MaxIndex,
    /// What it makes of a file of short queries.
    Text,
    /// The same with `--from` MiniLM.
    MiniLm,
    ModernBert,
    MpNet,
}

impl Model {
    /// The `config.json` of the encoder that it starts from, if it does.
    fn pretrained(self, width: usize) -> Option<Value> {
        match self {
            Self::MaxIndex | Self::Text => None,
            Self::MiniLm => Some(checkpoint::minilm(width)),
            Self::ModernBert => Some(checkpoint::modernbert()),
            Self::MpNet => Some(checkpoint::mpnet()),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::MaxIndex => "max-index",
            Self::Text => "text",
            Self::MiniLm => "MiniLM",
            Self::ModernBert => "ModernBERT",
            Self::MpNet => "MPNet",
        })
    }
}

/// A training run that never ends, and stays at its full learning rate.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Training {
    pub model: Model,
    pub width: usize,
    /// Those of every example, instead of the model's usual lengths.
    pub tokens: Option<usize>,
    pub batch: usize,
    /// Whether a pretrained encoder has only the layers and words that it takes to need all its shaders.
    #[serde(skip)]
    pub is_cut_down: bool,
}

impl Training {
    pub fn usual(model: Model) -> Self {
        let width = match model {
            Model::MiniLm => checkpoint::MINILM_WIDTH,
            Model::ModernBert | Model::MpNet => checkpoint::BASE_WIDTH,
            _ => MaxIndex::default().dim,
        };
        Self {
            model,
            width,
            tokens: None,
            batch: 32,
            is_cut_down: false,
        }
    }

    pub fn name(self) -> String {
        let usual = Self::usual(self.model);
        let differences = [
            (self.width != usual.width).then(|| format!(", width {}", self.width)),
            self.tokens.map(|tokens| format!(", {tokens} tokens")),
            (self.batch != usual.batch).then(|| format!(", batch {}", self.batch)),
        ];
        let differences = String::from_iter(differences.into_iter().flatten());
        format!("{} step{differences}", self.model)
    }

    /// Writes the files that the run reads, and prepares it.
    pub fn job(self, folder: &Folder) -> Result<Job<'static>> {
        let mut settings = Settings {
            schedule: Some(Schedule::Constant),
            epochs: Some(u32::MAX as usize),
            batch_size: Some(self.batch),
            dim: Some(self.width),
            validation: Some(0.0),
            ..Settings::default()
        };
        match (self.model, self.model.pretrained(self.width)) {
            (Model::MaxIndex, _) => {
                let usual = MaxIndex::default();
                let tokens = self.tokens.unwrap_or(usual.seq_len);
                // An epoch must fill a batch.
                settings.size = Some(usual.size.max(self.batch + tokens - 1));
                settings.seq_len = Some(tokens);
            }
            (_, None) => settings.data = Some(write_queries(folder, self.tokens)?),
            (_, Some(mut config)) => {
                if self.is_cut_down {
                    config["num_hidden_layers"] = 2.into();
                    config["vocab_size"] = (CUT_DOWN_TABLE / self.width).into();
                }
                checkpoint::write(folder, &config)?;
                settings.from = Some(folder.path().into());
                // Two of the tokens mark a text's ends.
                settings.data = Some(write_queries(folder, self.tokens.map(|tokens| tokens - 2))?);
            }
        }
        Ok(Job::new(settings, None, &mut ())?)
    }

    pub fn start(self, device: &Device, folder: &Folder) -> Result<Trainer> {
        Ok(self.job(folder)?.into_trainer(device)?)
    }

    /// The loss and gradients of the first batch.
    pub fn case(self, device: &Device, folder: &Folder) -> Result<Case> {
        let mut job = self.job(folder)?;
        let (recipe, config) = (job.recipe, job.model.config.clone());
        job.model.config.architecture = config.architecture.with_dropout(0.0);
        let mut trainer = job.into_trainer(device)?;
        let (data, network) = (trainer.epoch(), &mut trainer.network);
        let model = Saved::new(config, network.session.weights().block_on()?);
        let mut inputs = model.weights.clone();
        if let Features::MaxIndex(task) = model.config.features {
            let (shape, values) = (vec![task.size, task.dim], task.table()?);
            inputs.insert("table".into(), Array { shape, values });
        }

        let checked = self.batch.min(CHECKED_EXAMPLES);
        let batch = network.batch(&data, &Vec::from_iter(0..checked))?;
        network.session.backward(&batch)?;
        let mut results = network.session.gradients().block_on()?;
        if matches!(self.model, Model::ModernBert | Model::MpNet) {
            // Their peers know only the names of `transformers`, which saving gives the tensors.
            let gradients = Saved::new(model.config.clone(), std::mem::take(&mut results));
            gradients.save(&folder.join("gradients"))?;
            inputs.clear();
        }
        let values = vec![network.session.take_metrics().block_on()?.loss as f32];
        let shape = vec![1];
        results.insert("loss".into(), Array { shape, values });

        let details = json!({
            "architecture": model.config.architecture,
            "batch_size": recipe.batch_size,
            "learning_rate": recipe.optimiser.learning_rate,
            "weight_decay": recipe.optimiser.weight_decay,
            "clip": recipe.optimiser.clip,
            "label_smoothing": recipe.label_smoothing,
            "token_dropout": recipe.token_dropout,
            "piece_dropout": recipe.piece_dropout,
            "checked_examples": checked,
        });
        Ok(Case {
            details,
            inputs,
            results,
            run: Some((model, Some(data))),
        })
    }
}

fn write_queries(folder: &Folder, words: Option<usize>) -> Result<DataFile> {
    let mut table = String::from("text,label\n");
    for (text, class) in texts::queries(words) {
        writeln!(table, "{text},class {class}")?;
    }
    Ok(DataFile::at(folder.write("queries.csv", table)?))
}

impl Repeatable for Trainer {
    fn step(&mut self) -> Result<()> {
        Ok(Trainer::step(self).map(drop)?)
    }

    fn session(&mut self) -> Option<&mut Session> {
        Some(&mut self.network.session)
    }
}
