//! What a model answers with. A task owns how labels are read, the loss, calibration, the meaning of
//! the outputs and the figures that judge them. Nothing else knows whether an example has one label.

mod answer;
mod evaluation;
mod hits;
mod labels;
mod number;
mod one_class;
mod prediction;
mod several_labels;
mod spellings;
mod split;

use serde::{Deserialize, Serialize};

pub use answer::Answer;
pub(crate) use answer::{Answers, Truths};
pub use evaluation::{ClassScore, Confusion, Evaluation, Figure, Mistake};
pub use hits::{Coverage, Hits};
pub use labels::Labels;
pub use prediction::Prediction;
pub use split::hold_out;
pub(crate) use split::{folds, hold_out_groups, shuffled};

use super::files::{LabelledFile, Layout, listed, quoted};
use super::recipe::Recipe;
use crate::error::ensure;
use crate::{Batch, Error, Graph, Result, Tensor};

macro_rules! tasks {
    ($($(#[$doc:meta])* $name:literal => $variant:ident($rules:ty),)*) => {
        /// What a model answers with, and what it has learned about that besides its weights.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind")]
        #[non_exhaustive]
        pub enum Task {
            $($(#[$doc])* #[serde(rename = $name)] $variant($rules),)*
        }

        impl Task {
            /// Each task, as it is before training.
            pub fn all() -> Vec<Self> {
                vec![$(Self::$variant(Default::default())),*]
            }

            /// As [`Settings::task`](crate::fit::Settings::task) takes it.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$variant(_) => $name),* }
            }

            pub(crate) fn rules(&self) -> &dyn Rules {
                match self { $(Self::$variant(rules) => rules),* }
            }

            pub(crate) fn rules_mut(&mut self) -> &mut dyn Rules {
                match self { $(Self::$variant(rules) => rules),* }
            }
        }
    };
}

// The first that recognises a file's labels gets it.
tasks! {
    /// Any number of labels an example.
    "multi" => SeveralLabels(several_labels::SeveralLabels),
    /// A number an example.
    "regression" => Number(number::Number),
    /// One class an example.
    "single" => OneClass(one_class::OneClass),
}

impl Default for Task {
    fn default() -> Self {
        Self::OneClass(one_class::OneClass)
    }
}

/// What a task decides, in the order in which a run asks. A head has one output for each label.
pub(crate) trait Rules {
    /// Such as "one class an example".
    fn description(&self) -> &'static str;

    /// Its name in the configurations of `transformers`.
    fn problem_type(&self) -> &'static str;

    /// Whether a file's labels are of this kind. It fails if they may or may not be.
    fn recognises(&self, file: &LabelledFile) -> Result<bool>;

    /// Whether a cell that is not empty still stands for no label.
    fn is_missing(&self, _cell: &str, _layout: &Layout) -> bool {
        false
    }

    /// Whether a file has answers of the kind that a head with these labels has learned.
    fn goes_on_with(&self, file: &LabelledFile, known: &Labels) -> bool {
        self.read(file, known)
            .is_ok_and(|it| it.shares_labels_with(known))
    }

    fn read(&self, file: &LabelledFile, known: &Labels) -> Result<Answers>;

    /// Completes "120 examples …".
    fn summarise(&self, truths: &Truths) -> String;

    /// Refuses a head with these labels, or a state that training cannot have left.
    fn check(&self, labels: &Labels) -> Result<()>;

    /// Takes what it needs from the training rows, and forgets any calibration.
    fn learn(&mut self, _file: &LabelledFile, _training: &Truths) {}

    /// Changes an encoder's default recipe to suit.
    fn adjust(&self, _recipe: &mut Recipe) {}

    /// What a new head's bias starts from, unless that is left to the encoder.
    fn first_bias(&self, _training: &Truths, _outputs: usize) -> Option<Vec<f32>> {
        None
    }

    /// Adds the loss on the head's outputs.
    fn loss(
        &self,
        graph: &mut Graph,
        outputs: Tensor,
        recipe: &Recipe,
        training: &Truths,
    ) -> Result<Feed>;

    /// Makes one example's outputs say less, as far as its familiarity is below 1.
    fn hedge(&self, _outputs: &mut [f32], _familiarity: f32) {}

    /// Fits itself to the outputs for held-out examples, and gives the model's temperature.
    fn calibrate(&mut self, _outputs: &[f32], _truths: &Truths) -> Result<f64> {
        Ok(1.0)
    }

    /// What turns the head's outputs into those that [`Self::decode`] takes, besides the temperature.
    fn scaling(&self) -> Scaling {
        Scaling {
            factor: 1.0,
            offset: 0.0,
        }
    }

    /// One example's scaled outputs as a prediction.
    fn decode(&self, outputs: Vec<f64>) -> Prediction;

    fn scorer(&self) -> Box<dyn evaluation::Scorer>;
}

/// A temperature is kept between this and its inverse.
const HOTTEST: f64 = 20.0;

/// Sets the targets of a task's loss in a batch, from its examples' answers.
pub(crate) type Feed = Box<dyn Fn(Batch<'static>, &Truths) -> Result<Batch<'static>> + Send + Sync>;

/// `factor · output + offset`
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scaling {
    pub factor: f64,
    pub offset: f64,
}

impl Task {
    /// The task of this [name](Self::name).
    pub fn named(name: &str) -> Result<Self> {
        let task = Self::all().into_iter().find(|it| it.name() == name);
        task.ok_or_else(|| {
            let names = listed(Self::all().iter().map(Self::name));
            Error::Invalid(format!("`task` {} is not one of {names}", quoted(name)))
        })
    }

    /// The task that a file's labels are for. It fails if they can be read in two ways.
    pub fn of(file: &LabelledFile) -> Result<Self> {
        for task in Self::all() {
            if task.rules().recognises(file)? {
                return Ok(task);
            }
        }
        Ok(Self::default())
    }

    /// Such as "one class an example".
    pub fn description(&self) -> &'static str {
        self.rules().description()
    }

    /// The first of its [figures](Evaluation::figures), without a value.
    pub fn headline(&self) -> Figure {
        Figure {
            value: f64::NAN,
            ..self.rules().scorer().finish().figures[0]
        }
    }

    pub(crate) fn scaling(&self, temperature: f64) -> Scaling {
        let Scaling { factor, offset } = self.rules().scaling();
        Scaling {
            factor: factor / temperature,
            offset,
        }
    }

    /// Its figures, for the head's outputs on labelled examples.
    pub(crate) fn score(
        &self,
        outputs: &[f32],
        truths: &Truths,
        temperature: f64,
    ) -> Result<Evaluation> {
        let mut scorer = self.rules().scorer();
        for (example, row) in outputs.chunks(outputs.len() / truths.len()).enumerate() {
            scorer.add(&self.predict(row, temperature)?, truths.get(example))?;
        }
        Ok(scorer.finish())
    }

    /// One example's prediction, from the head's outputs. It fails unless all are finite.
    pub(crate) fn predict(&self, outputs: &[f32], temperature: f64) -> Result<Prediction> {
        let Scaling { factor, offset } = self.scaling(temperature);
        let scaled = Vec::from_iter(outputs.iter().map(|it| f64::from(*it) * factor + offset));
        ensure!(
            !scaled.is_empty() && scaled.iter().all(|it| it.is_finite()),
            "the model's output is not a finite number; check that the input is on the scale of \
             the training data, or train again with a lower learning rate"
        );
        Ok(self.rules().decode(scaled))
    }
}

impl Prediction {
    /// The prediction of one class, by `softmax(logits / temperature)`. It fails unless there are
    /// logits, and all are finite.
    pub fn new(logits: &[f32], temperature: f64) -> Result<Self> {
        Task::default().predict(logits, temperature)
    }
}
