//! From settings to a job: its defaults, its recipe and the rows that it is scored on.

use super::base::Base;
use super::copies::Fingerprints;
use super::observer::{Observer, note};
use super::rows::{Originals, Rows};
use super::{HeldOut, Job, Settings};
use crate::classifier::encoders::words::PieceChoice;
use crate::classifier::encoders::{Architecture, Features, Pretrained};
use crate::classifier::files::LabelledFile;
use crate::classifier::model::Model;
use crate::classifier::recipe::Recipe;
use crate::classifier::train::Examples;
use crate::{Error, Result};

/// What no setting decides, and a run of an earlier format had otherwise.
pub(super) struct Defaults {
    /// For a model and its numbers of training examples and tokens, before any setting applies.
    pub recipe: fn(&Model, usize, usize) -> Result<Recipe>,
    pub pieces: PieceChoice,
    pub has_linear_path: bool,
    pub keeps_copies_together: bool,
    pub gives_series_a_front_end: bool,
    pub fits_head_first: bool,
}

pub(super) const DEFAULTS: Defaults = Defaults {
    recipe: default_recipe,
    pieces: PieceChoice::Shared,
    has_linear_path: true,
    keeps_copies_together: true,
    gives_series_a_front_end: true,
    fits_head_first: true,
};

fn default_recipe(model: &Model, examples: usize, tokens: usize) -> Result<Recipe> {
    // A long text teaches as much as several sentences, and is learned by heart as much sooner.
    const SENTENCE: usize = 16;
    let sentences = match model.config.features {
        Features::Text(_) => examples.max(tokens / SENTENCE),
        _ => examples,
    };
    let mut recipe = model.config.encoder()?.recipe(sentences);
    model.task.rules().adjust(&mut recipe);
    Ok(recipe)
}

pub(super) struct Split {
    pub rows: Rows,
    /// Those of the validation rows.
    pub originals: Originals,
    pub fingerprints: Fingerprints,
}

impl Job<'_> {
    pub(super) fn fresh(
        settings: Settings,
        defaults: &Defaults,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        Self::fresh_on(None, settings, defaults, observer)
    }

    /// A `file` takes the place of what the settings' data holds.
    pub(super) fn fresh_on(
        file: Option<LabelledFile>,
        mut settings: Settings,
        defaults: &Defaults,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let base = Base::new(&mut settings, observer)?;
        let (model, split) = match settings.data.clone() {
            None => (base.for_max_index(&mut settings)?, None),
            Some(data) => {
                let (model, split) =
                    base.for_file(&data, file, defaults, &mut settings, observer)?;
                (model, Some(split))
            }
        };
        let training = split.as_ref().map(|it| it.rows.training());
        let (examples, tokens) = training.map_or((0, 0), |it| (it.len(), it.lengths().sum()));
        let recipe = settings.adjust((defaults.recipe)(&model, examples, tokens)?);
        let job = Self::assemble(model, recipe, settings, split, observer)?;
        match job.model.config.architecture {
            Architecture::Pretrained(Pretrained {
                has_new_head: true, ..
            }) => note!(observer, "The encoder gets a new head for these labels"),
            Architecture::Pretrained(_) => note!(
                observer,
                "The model has a head for these labels, and keeps it"
            ),
            _ => {}
        }
        Ok(job)
    }

    /// Without a split, the model must be one of the max-index task.
    pub(super) fn assemble(
        model: Model,
        recipe: Recipe,
        settings: Settings,
        split: Option<Split>,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let mut evaluations = Vec::new();
        let (rows, rest) = split
            .map(|it| (it.rows, (it.originals, it.fingerprints)))
            .unzip();
        let (originals, seen) = rest.unzip();
        let examples = match (&rows, &model.config.features) {
            (Some(rows), _) => {
                let (training, held) = (rows.training(), rows.validation.len());
                note!(
                    observer,
                    "  {} for training and {held} for validation",
                    training.len()
                );
                evaluations.extend((held > 0).then(|| HeldOut {
                    name: "validation".into(),
                    data: rows.data.subset(&rows.validation),
                    labels: model.config.labels.clone(),
                    originals,
                }));
                Examples::Fixed(training)
            }
            (None, Features::MaxIndex(task)) => {
                let mut lengths = vec![task.seq_len, settings.eval_seq_len.unwrap_or(12)];
                lengths.dedup();
                for length in lengths {
                    evaluations.push(HeldOut::max_index(task, length)?);
                }
                Examples::MaxIndex(*task)
            }
            (None, _) => {
                return Err(Error::Invalid(
                    "the model of `from` was trained on a file; name the data to go on with".into(),
                ));
            }
        };
        if let Some(test) = &settings.test {
            let (test, inputs) =
                HeldOut::with_fingerprints(test, &settings.reading, &model, observer)?;
            if let copies @ 1.. = inputs.count_among(&seen.unwrap_or_default()) {
                note!(
                    observer,
                    "  also in the training file, which flatters the test figures: {copies} examples"
                );
            }
            evaluations.push(test);
        }
        Ok(Self {
            model,
            recipe,
            settings,
            examples,
            rows,
            evaluations,
            destination: None,
            checkpoint: None,
        })
    }
}
