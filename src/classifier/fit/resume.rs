//! What a checkpoint keeps of a job, and going on from it. No default applies a second time.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::copies::Fingerprints;
use super::observer::{Observer, note};
use super::prepare::{DEFAULTS, Split};
use super::rows::{Originals, Rows};
use super::{Destination, Job, Settings, format_1, reading};
use crate::classifier::store::{Checkpoint, Files, Start};
use crate::error::ensure;
use crate::{Error, Result};

/// The name of the [`Record`] among a checkpoint's files.
const RECORD: &str = "job.json";
/// The settings that [`Settings::moved`] lets a resumed run change. `from` may only move.
const MOVABLE: [&str; 6] = [
    "data",
    "test",
    "reading",
    "precision",
    "checkpoint_every",
    "eval_seq_len",
];

/// What a checkpoint's model and recipe do not say.
#[derive(Serialize, Deserialize)]
struct Record {
    settings: Settings,
    validation_rows: Vec<usize>,
}

impl Job<'_> {
    pub(super) fn record(&self) -> Result<Files> {
        let record = Record {
            settings: self.settings.clone(),
            validation_rows: self
                .rows
                .iter()
                .flat_map(|it| it.validation.clone())
                .collect(),
        };
        let json =
            serde_json::to_vec(&record).map_err(|cause| Error::Invalid(cause.to_string()))?;
        Ok(Files::from([(RECORD.into(), json)]))
    }

    pub(super) fn resumed(
        given: Settings,
        destination: &Destination,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let (path, shown) = (destination.checkpoint(), destination.path().display());
        if !path.exists() {
            // Without a file there is no telling the max-index task from settings that were left out.
            ensure!(
                given.data.is_some(),
                "{shown} has no checkpoint; run the first command again"
            );
            note!(
                observer,
                "{shown} has no checkpoint, so the run starts from its first step"
            );
            return Self::fresh(given, &DEFAULTS, observer);
        }
        let checkpoint = Checkpoint::load(&path)?;
        let unreadable = || {
            Error::file(
                &path,
                "its settings cannot be read; start again with `overwrite`",
            )
        };
        let job = match checkpoint.start.clone() {
            Some(start) => {
                let record = checkpoint
                    .files
                    .get(RECORD)
                    .and_then(|it| serde_json::from_slice(it).ok());
                let Record {
                    settings,
                    validation_rows,
                } = record.ok_or_else(unreadable)?;
                given.check_agrees(&settings, &checkpoint)?;
                Self::continued(start, settings.moved(&given), validation_rows, observer)?
            }
            None => {
                let first = format_1::settings(checkpoint.command()).ok_or_else(unreadable)?;
                let job = Self::fresh(first.moved(&given), &format_1::DEFAULTS, observer)?;
                given.check_agrees(&job.settings, &checkpoint)?;
                job
            }
        };
        Ok(Self {
            checkpoint: Some(checkpoint),
            ..job
        })
    }

    /// Restoring the run then checks that the examples are those that it began with.
    fn continued(
        Start { model, recipe }: Start,
        settings: Settings,
        validation: Vec<usize>,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let mut split = None;
        if let Some(data) = &settings.data {
            let (name, config) = (data.name(), &model.config);
            let mut file = reading::open(data, &settings.reading, model.hints())?;
            let answers = reading::answers(name, &mut file, &model.task, &config.labels)?;
            reading::describe(data, &file, &model.task, &answers, observer);
            let fingerprints = Fingerprints::of(&file.inputs);
            let rows = Rows {
                data: reading::encode(name, &file, &config.features, answers.truths, observer)?,
                groups: fingerprints.groups(&file),
                validation,
            };
            let originals = Originals::among(file, &rows.validation);
            split = Some(Split {
                rows,
                originals,
                fingerprints,
            });
        }
        Self::assemble(model, recipe, settings, split, observer)
    }
}

impl Settings {
    /// The first run's settings, with what the given ones say about files and devices.
    fn moved(mut self, given: &Self) -> Self {
        let given = given.clone();
        let or = |given: Vec<_>, first| if given.is_empty() { first } else { given };
        self.reading.text_columns = or(given.reading.text_columns, self.reading.text_columns);
        self.reading.label_columns = or(given.reading.label_columns, self.reading.label_columns);
        self.reading.label_separator = given
            .reading
            .label_separator
            .or(self.reading.label_separator);
        self.reading.input_format = given.reading.input_format.or(self.reading.input_format);
        self.reading.sheet = given.reading.sheet.or(self.reading.sheet);
        self.reading.encoding = given.reading.encoding.or(self.reading.encoding);
        Self {
            data: given.data.or(self.data),
            test: given.test.or(self.test),
            from: given.from.or(self.from),
            precision: given.precision.or(self.precision),
            checkpoint_every: given.checkpoint_every.or(self.checkpoint_every),
            eval_seq_len: given.eval_seq_len.or(self.eval_seq_len),
            ..self
        }
    }

    /// Refuses a setting that is given, and is not what the first run had.
    fn check_agrees(&self, first: &Self, checkpoint: &Checkpoint) -> Result<()> {
        let (ours, theirs) = (&self.reading, &first.reading);
        let is_new = |given: &Option<String>, first| given.is_some() && given != first;
        let reading = [
            ("exact_labels", ours.exact_labels && !theirs.exact_labels),
            (
                "group_column",
                is_new(&ours.group_column, &theirs.group_column),
            ),
            (
                "series_column",
                is_new(&ours.series_column, &theirs.series_column),
            ),
        ];
        let (given, first) = (json!(self), json!(first));
        let mut settings = given.as_object().into_iter().flatten();
        let may_differ =
            |name: &str| MOVABLE.contains(&name) || name == "from" && !first[name].is_null();
        let changed = settings
            .find(|(name, value)| !value.is_null() && **value != first[name] && !may_differ(name));
        let changed = changed
            .map(|(name, _)| name.as_str())
            .or(reading.iter().find(|it| it.1).map(|it| it.0));
        changed.map_or(Ok(()), |name| {
            Err(checkpoint.refuse(&format!("with `{name}`, the settings have")))
        })
    }
}
