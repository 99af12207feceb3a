//! What `bench` times. The peers in `benches/` read these descriptions, and do the same work.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use wgpu_attn::Device;

use super::Target;
use super::commands::Rerun;
use super::folder::{Case, Folder};
use super::kernels::{Attention, Kernel, Mask, Matmul};
use super::models::{Model, Training};
use super::prediction::Prediction;
use super::timing::{Repeatable, finish};

const UNTUNED: &str = " (untuned)";

/// Work with its name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub name: String,
    pub work: Work,
    /// The fewest steps in a sample.
    pub least_steps: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Work {
    /// A step of `train`.
    Step(Training),
    /// All of `train` without arguments, as a process.
    Command,
    /// A process that takes that command's first step.
    FirstStep,
    Prediction(Prediction),
    Matmul(Matmul),
    Attention(Attention),
}

impl Task {
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        let mut add = |work: Work, suffix: &str| {
            all.push(Self {
                name: work.name() + suffix,
                work,
                least_steps: work.least_steps(),
            });
        };
        usual().into_iter().for_each(|work| add(work, ""));
        (untuned().into_iter()).for_each(|work| add(work, UNTUNED));
        all
    }

    pub fn is_untuned(&self) -> bool {
        self.name.ends_with(UNTUNED)
    }
}

fn usual() -> Vec<Work> {
    let models = [
        Model::MaxIndex,
        Model::Text,
        Model::MiniLm,
        Model::ModernBert,
        Model::MpNet,
    ];
    let mut all = Vec::from(models.map(Training::usual).map(Work::Step));
    all.extend([Work::Command, Work::FirstStep]);
    all.extend(Prediction::all().map(Work::Prediction));
    for side in [512, 4096] {
        all.extend([false, true].map(|backward| matmul([side; 3], backward)));
    }
    // The max-index model's keys and values, the text model's projections, and MiniLM's three.
    let layers = [
        [256, 128, 256],
        [384, 128, 384],
        [512, 384, 1152],
        [512, 384, 1536],
        [512, 1536, 384],
    ];
    all.extend(layers.map(|shape| matmul(shape, true)));
    for shape in [[32, 8, 128, 64], [2, 8, 1024, 64], [2, 2, 8192, 64]] {
        for mask in [Mask::Plain, Mask::Causal, Mask::Ragged] {
            all.extend([false, true].map(|backward| attention(shape, mask, backward)));
        }
    }
    all.extend(Attention::positional().map(Work::Attention));
    all
}

/// Neighbours of the usual work at width 200, 49 tokens, batch 1 and batch 512. They show whether
/// the speed is general, so nothing may be tuned to them.
fn untuned() -> Vec<Work> {
    let mut all = Vec::new();
    for usual in [Model::MaxIndex, Model::Text, Model::MiniLm].map(Training::usual) {
        let (width, tokens) = (200, Some(49));
        all.extend(
            [
                Training { width, ..usual },
                Training { tokens, ..usual },
                Training { batch: 1, ..usual },
                Training {
                    batch: 512,
                    ..usual
                },
            ]
            .map(Work::Step),
        );
    }
    let layers = [
        [512, 200, 800],
        [49, 384, 1536],
        [1, 384, 1536],
        [8192, 384, 1536],
    ];
    all.extend(layers.map(|shape| matmul(shape, true)));
    for shape in [
        [32, 4, 128, 50],
        [32, 8, 49, 64],
        [1, 8, 128, 64],
        [512, 1, 128, 64],
    ] {
        all.extend([Mask::Plain, Mask::Ragged].map(|mask| attention(shape, mask, true)));
    }
    all
}

fn matmul(shape: [usize; 3], backward: bool) -> Work {
    Work::Matmul(Matmul { shape, backward })
}

fn attention(shape: [usize; 4], mask: Mask, backward: bool) -> Work {
    Work::Attention(Attention {
        shape,
        mask,
        backward,
    })
}

impl Work {
    fn name(self) -> String {
        match self {
            Self::Step(training) => training.name(),
            Self::Command => "max-index whole command".into(),
            Self::FirstStep => "max-index start-up".into(),
            Self::Prediction(prediction) => prediction.name(),
            Self::Matmul(matmul) => matmul.name(),
            Self::Attention(attention) => attention.name(),
        }
    }

    /// Texts differ in length, so one small batch of them is no measure.
    fn least_steps(self) -> usize {
        match self {
            Self::Step(it) if it.model != Model::MaxIndex && it.tokens.is_none() => {
                128_usize.div_ceil(it.batch).min(4)
            }
            _ => 1,
        }
    }

    /// Whether it runs a whole model in this process.
    pub fn has_model(self) -> bool {
        matches!(self, Self::Step(_) | Self::Prediction(_))
    }

    pub fn is_process(self) -> bool {
        matches!(self, Self::Command | Self::FirstStep)
    }

    /// The operations that a kernel's result needs.
    pub fn flops(self) -> Option<f64> {
        match self {
            Self::Matmul(matmul) => Some(matmul.flops()),
            Self::Attention(attention) => Some(attention.flops()),
            _ => None,
        }
    }

    /// Whether it would take minutes on a software adapter.
    pub fn is_large(self) -> bool {
        match self {
            Self::Step(it) => !matches!(it.model, Model::MaxIndex | Model::Text) || it.batch > 32,
            Self::Prediction(it) => it.model != Model::Text || it.texts > 1,
            Self::Command => true,
            _ => self.flops() > Some(5e9),
        }
    }

    /// `folder` takes the files that it needs.
    pub fn prepare(self, target: &Target, folder: &Folder) -> Result<Box<dyn Repeatable>> {
        let device = &target.device;
        Ok(match self {
            Self::Step(training) => Box::new(training.start(device, folder)?),
            Self::Command => Box::new(Rerun::train(target, folder)?),
            Self::FirstStep => Box::new(Rerun::first_step(target)?),
            Self::Prediction(prediction) => Box::new(prediction.start(device, folder)?),
            Self::Matmul(matmul) => Box::new(Kernel::start(device, matmul.problem()?)?),
            Self::Attention(it) => Box::new(Kernel::start(device, it.problem(it.dropout())?)?),
        })
    }

    /// Does it once, and waits for it.
    pub fn once(self, target: &Target) -> Result<()> {
        let folder = Folder::temporary()?;
        let work = &mut *self.prepare(target, &folder)?;
        work.step()?;
        finish(work)
    }

    /// Its inputs, and what they give without dropout.
    pub fn case(self, device: &Device, folder: &Folder) -> Result<Case> {
        match self {
            Self::Step(training) => training.case(device, folder),
            Self::Command | Self::FirstStep => {
                Training::usual(Model::MaxIndex).case(device, folder)
            }
            Self::Prediction(prediction) => prediction.case(device, folder),
            Self::Matmul(matmul) => Kernel::case(device, matmul.problem()?),
            Self::Attention(attention) => {
                let mut case = Kernel::case(device, attention.problem(0.0)?)?;
                case.details["dropout"] = attention.dropout().into();
                Ok(case)
            }
        }
    }
}
