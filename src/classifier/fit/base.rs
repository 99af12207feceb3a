//! From the settings and a file to the model that a run starts from, its task and its split.

use std::path::Path;

use super::copies::Fingerprints;
use super::observer::{Observer, note};
use super::prepare::{Defaults, Split};
use super::rows::{Originals, Rows};
use super::{Settings, head_first, reading};
use crate::classifier::encoders::{Architecture, Features};
use crate::classifier::files::{DataFile, Hints, Inputs, LabelledFile};
use crate::classifier::model::{Config, Model};
use crate::classifier::tasks::{Answers, Labels, Task, hold_out_groups};
use crate::error::ensure;
use crate::{Error, Result, Weights};

/// What the settings say about the model, before any data is read.
pub(super) enum Base {
    Random(Architecture),
    Saved(Box<Model>),
}

impl Base {
    pub fn new(settings: &mut Settings, observer: &mut dyn Observer) -> Result<Self> {
        let saved = settings.from.as_deref().map(|it| load(it, observer));
        let Some(mut model) = saved.transpose()? else {
            return settings.architecture().map(Self::Random);
        };
        match (settings.freeze, &mut model.config.architecture) {
            (None, _) => {}
            (Some(frozen), Architecture::Pretrained(encoder)) => {
                let layers = encoder.layers;
                ensure!(
                    frozen <= layers,
                    "`freeze` {frozen} is past the encoder's {layers} layers; choose at most that many"
                );
                encoder.frozen = Some(frozen);
            }
            _ => {
                return Err(Error::Invalid(
                    "`freeze` needs a pretrained encoder in `from`; leave it out".into(),
                ));
            }
        }
        if let Some(rate) = settings.dropout {
            model.config.architecture = model.config.architecture.with_dropout(rate);
        }
        Ok(Self::Saved(Box::new(model)))
    }

    pub(super) fn for_max_index(self, settings: &mut Settings) -> Result<Model> {
        let architecture = match self {
            Self::Saved(model) => {
                return Ok(Model {
                    temperature: 1.0,
                    ..*model
                });
            }
            Self::Random(architecture) => architecture,
        };
        let task = settings.max_index();
        let (features, labels) = (Features::MaxIndex(task), Labels(task.labels()?));
        Ok(Model::new(
            Config {
                architecture,
                features,
                labels,
            },
            Weights::new(),
        ))
    }

    pub(super) fn for_file(
        self,
        data: &DataFile,
        file: Option<LabelledFile>,
        defaults: &Defaults,
        settings: &mut Settings,
        observer: &mut dyn Observer,
    ) -> Result<(Model, Split)> {
        let (name, in_file) = (data.name(), |error: Error| error.within(data.name()));
        let open = || reading::open(data, &settings.reading, self.hints(settings));
        let mut file = file.map_or_else(open, Ok)?;
        let task = self.task(&file, settings).map_err(in_file)?;
        let answers = reading::answers(name, &mut file, &task, &Labels(Vec::new()))?;
        reading::describe(data, &file, &task, &answers, observer);
        let Answers {
            labels, mut truths, ..
        } = answers;
        task.rules().check(&labels).map_err(in_file)?;
        note!(
            observer,
            "  The task is {} (`task` {})",
            task.description(),
            task.name()
        );
        settings.task = Some(task.name().into());

        let fits_head_first = defaults.fits_head_first
            && matches!(&self, Self::Saved(it) if head_first::suits(it, &task, &file)?);
        if fits_head_first {
            (settings.validation).get_or_insert(head_first::validation_share(truths.len()));
        }
        let (share, seed) = (*settings.validation.get_or_insert(0.1), settings.seed());
        let fingerprints = Fingerprints::of(&file.inputs);
        let groups = match defaults.keeps_copies_together {
            true => fingerprints.groups(&file),
            false => (0..truths.len()).collect(),
        };
        if let Some(repeats) = fingerprints.note_on_repeats(&truths, file.inputs.word()) {
            note!(observer, "  {repeats}");
        }
        let validation = hold_out_groups(&truths.strata(labels.0.len()), &groups, share, seed)?;
        let training =
            Vec::from_iter((0..truths.len()).filter(|it| validation.binary_search(it).is_err()));
        let mut model = match self {
            Self::Saved(mut model) => {
                model
                    .adapt_encoder(defaults.pieces, &file.inputs, &training, settings.max_len)
                    .map_err(in_file)?;
                truths = model
                    .adapt_head(task, &file, &training, seed)
                    .map_err(in_file)?;
                if fits_head_first {
                    model.start_fitted_head();
                }
                *model
            }
            Self::Random(architecture) => {
                check_heads(&architecture, &file.inputs).map_err(in_file)?;
                let features = Features::learn_by(
                    defaults.pieces,
                    &file.inputs,
                    &training,
                    settings.max_len,
                    architecture.dim(),
                );
                let mut features = features.map_err(in_file)?;
                if defaults.gives_series_a_front_end
                    && let (
                        Architecture::Encoder(_),
                        Features::Vectors(series),
                        Inputs::Vectors(all),
                    ) = (architecture, &mut features, &file.inputs)
                {
                    series.learn_front_end(all, &training, seed)?;
                }
                let config = Config {
                    architecture,
                    features,
                    labels,
                };
                let mut model = Model {
                    task,
                    ..Model::new(config, Weights::new())
                };
                model
                    .task
                    .rules_mut()
                    .learn(&file, &truths.subset(&training));
                model
            }
        };
        model.columns.follow(&file);
        let is_encoder = matches!(model.config.architecture, Architecture::Encoder(_));
        if defaults.has_linear_path && is_encoder && settings.epochs != Some(0) {
            let outputs = model.config.labels.0.len();
            model.config.features.widen(
                &file.inputs,
                settings.max_len.is_some(),
                outputs,
                &mut model.weights,
            )?;
        }
        settings.max_len = model.config.features.max_len();
        let data = reading::encode(name, &file, &model.config.features, truths, observer)?;
        Ok((
            model,
            Split {
                originals: Originals::among(file, &validation),
                rows: Rows {
                    data,
                    groups,
                    validation,
                },
                fingerprints,
            },
        ))
    }

    /// A model of one text may go on with several.
    pub fn hints(&self, settings: &Settings) -> Hints {
        let Self::Saved(model) = self else {
            return settings.reading.hints.clone();
        };
        let hints = model.hints();
        Hints {
            texts: settings
                .reading
                .hints
                .texts
                .or(hints.texts.filter(|it| *it != 1)),
            has_whole_cells: settings.reading.hints.has_whole_cells,
            ..hints
        }
    }

    /// A file with the labels that a model of ours was trained on is for that model's task, even if it
    /// has only whole numbers, or one label a row.
    pub fn task(&self, file: &LabelledFile, settings: &Settings) -> Result<Task> {
        match (&settings.task, self) {
            (Some(name), _) => Task::named(name),
            (None, Self::Saved(model))
                if model.task != Task::default()
                    && model.config.features.texts().is_some()
                    && model.columns.labels == file.layout.label_columns()
                    && model.task.rules().goes_on_with(file, &model.config.labels) =>
            {
                Ok(model.task.clone())
            }
            (None, _) => Task::of(file),
        }
    }
}

#[cfg(not(target_family = "wasm"))]
fn load(name: &Path, observer: &mut dyn Observer) -> Result<Model> {
    Model::load_base(&crate::classifier::hub::locate(name, |it| {
        observer.download(name, it)
    })?)
}

#[cfg(target_family = "wasm")]
fn load(name: &Path, _: &mut dyn Observer) -> Result<Model> {
    Model::load_base(name)
}

/// The attention model takes vectors at their own width, which the settings could not know.
fn check_heads(architecture: &Architecture, inputs: &Inputs) -> Result<()> {
    if let (Architecture::Attention { heads, .. }, Inputs::Vectors(sequences)) =
        (architecture, inputs)
    {
        let width = sequences.features;
        ensure!(
            width.is_multiple_of(*heads),
            "its {width} features cannot be split evenly into `heads` {heads}; choose heads that divide them"
        );
    }
    Ok(())
}
