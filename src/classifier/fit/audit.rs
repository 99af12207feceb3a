//! Cross-validation: how accurate a model of a file would be, and which of its labels are probably wrong.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::base::Base;
use super::copies::Fingerprints;
use super::observer::{Observer, note};
use super::prepare::DEFAULTS;
use super::{Job, Settings, reading};
use crate::classifier::files::{LabelledFile, RecordId};
use crate::classifier::tasks::{Answers, Evaluation, Labels, Prediction, Task, Truths, folds};
use crate::classifier::train::Run;
use crate::error::ensure;
use crate::{Device, Error, Result};

const MOST_FOLDS: usize = 100;
/// How much likelier than its label another must be for a row to be a suspect. Nearer to a tie, it is
/// mostly the model that is wrong.
const SUSPECT_ODDS: f64 = 1.5;

/// A file of one class an example, cut into folds. Each will be scored by a model of all the others.
#[derive(Debug)]
pub struct Audit {
    settings: Settings,
    name: PathBuf,
    file: LabelledFile,
    labels: Labels,
    truths: Truths,
    /// The examples of each, in order.
    folds: Vec<Vec<usize>>,
}

/// What an [`Audit`] has found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Findings {
    /// Of every example, against its label in the file.
    pub evaluation: Evaluation,
    /// The file's labels, then any others of the model that training started from.
    pub labels: Labels,
    /// The most probable suggestion comes first.
    pub suspects: Vec<Suspect>,
}

/// An example for which a model that has not seen it finds another label clearly likelier.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Suspect {
    /// Where it is in the data.
    pub record: RecordId,
    /// Its texts. A sequence of vectors has none.
    pub texts: Vec<String>,
    /// Its label.
    pub label: String,
    /// The model's.
    pub suggested: String,
    /// That of the suggested label.
    pub probability: f64,
}

impl Audit {
    /// Reads the data, and draws the folds. Copies of an example, and those of one group, stay in one.
    /// The settings' [test file](Settings::test) is not used.
    pub fn new(mut settings: Settings, folds: usize, observer: &mut dyn Observer) -> Result<Self> {
        ensure!(
            (2..=MOST_FOLDS).contains(&folds),
            "`folds` must be from 2 to {MOST_FOLDS}, but it is {folds}"
        );
        let Some(data) = settings.data.clone() else {
            return Err(Error::Invalid("an audit needs a labelled file".into()));
        };
        let (name, in_file) = (data.name(), |error: Error| error.within(data.name()));
        let base = Base::new(&mut settings.clone(), observer)?;
        let mut file = reading::open(&data, &settings.reading, base.hints(&settings))?;
        let task = base.task(&file, &settings).map_err(in_file)?;
        check_task(&task).map_err(in_file)?;
        let answers = reading::answers(name, &mut file, &task, &Labels(Vec::new()))?;
        reading::describe(&data, &file, &task, &answers, observer);
        let Answers { labels, truths, .. } = answers;
        task.rules().check(&labels).map_err(in_file)?;

        let fingerprints = Fingerprints::of(&file.inputs);
        if let Some(repeats) = fingerprints.note_on_repeats(&truths, file.inputs.word()) {
            note!(observer, "  {repeats}");
        }
        if matches!(base, Base::Saved(model) if model.config.features.texts().is_some()) {
            observer.note(
                "If the model of `from` was trained on these rows, it flatters the accuracy and hides wrong labels",
            );
        }
        let (classes, groups) = (truths.strata(labels.0.len()), fingerprints.groups(&file));
        let folds = draw_folds(&classes, &groups, folds, settings.seed()).map_err(in_file)?;
        // Fewer rows might look like another task.
        (settings.task, settings.test) = (Some(task.name().into()), None);
        Ok(Self {
            settings,
            name: name.into(),
            file,
            labels,
            truths,
            folds,
        })
    }

    /// Trains a model for each fold, and saves none.
    pub async fn run(mut self, device: &Device, observer: &mut dyn Observer) -> Result<Findings> {
        let (mut scorer, mut suspects) = (Task::default().rules().scorer(), Vec::new());
        let folds = std::mem::take(&mut self.folds);
        for (number, fold) in (1..).zip(&folds) {
            let (count, held) = (folds.len(), fold.len());
            let others = self.truths.len() - held;
            note!(
                observer,
                "Fold {number} of {count}: a model of {others} examples scores the other {held}"
            );
            let predictions = self.predict(fold, device, observer).await?;
            for (&example, prediction) in fold.iter().zip(&predictions) {
                scorer.add(prediction, self.truths.get(example))?;
                suspects.extend(self.suspect(example, prediction));
            }
        }
        suspects.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        Ok(Findings {
            evaluation: scorer.finish(),
            labels: self.labels,
            suspects,
        })
    }

    /// A job may learn from all its rows, those for validation too, so its file lacks the fold.
    async fn predict(
        &mut self,
        fold: &[usize],
        device: &Device,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Prediction>> {
        let (mut held, mut others) = (self.file.clone(), self.file.clone());
        held.retain(|example| fold.binary_search(&example).is_ok());
        others.retain(|example| fold.binary_search(&example).is_err());
        let quiet = &mut WithoutNotes(observer);
        let job = Job::fresh_on(Some(others), self.settings.clone(), &DEFAULTS, quiet)?;
        let mut predictor = job.fit(device, quiet).await?.predictor;

        let (config, truths) = (predictor.config(), self.truths.subset(fold));
        let data = reading::encode(&self.name, &held, &config.features, truths, observer)?;
        let numbers = self.number(&config.labels);
        let predictions = predictor.predict(&data).await?.into_iter();
        Ok(predictions.map(|it| it.renumbered(&numbers)).collect())
    }

    /// A fold's model may lack some of the file's labels, spell them otherwise, or bring its own.
    fn number(&mut self, Labels(names): &Labels) -> Vec<usize> {
        let known = self.labels.classes(names);
        let number = |(name, known): (&String, Option<u32>)| match known {
            Some(number) => number as usize,
            None => {
                self.labels.0.push(name.clone());
                self.labels.0.len() - 1
            }
        };
        names.iter().zip(known).map(number).collect()
    }

    fn suspect(&self, example: usize, prediction: &Prediction) -> Option<Suspect> {
        let label = self.truths.get(example).labels()[0];
        let (suggested, probability) = prediction.best();
        (probability >= SUSPECT_ODDS * prediction.probability(label)).then(|| Suspect {
            record: self.file.records[example].clone(),
            texts: self.file.inputs.texts_of(example).into(),
            label: self.labels.0[label].clone(),
            suggested: self.labels.0[suggested].clone(),
            probability,
        })
    }
}

fn check_task(task: &Task) -> Result<()> {
    ensure!(
        *task == Task::default(),
        "an audit needs one class an example, and this is {}; pass `task` single if each cell is one \
         class, or else train with `test` for an estimate and the largest mistakes",
        task.description()
    );
    Ok(())
}

/// Refuses folds that leave a model too little to learn from.
fn draw_folds(
    classes: &[u32],
    groups: &[usize],
    count: usize,
    seed: u64,
) -> Result<Vec<Vec<usize>>> {
    let folds = folds(classes, groups, count, seed)?;
    for fold in &folds {
        let mut left = (0..classes.len())
            .filter(|row| fold.binary_search(row).is_err())
            .map(|row| classes[row]);
        ensure!(
            left.next().is_some_and(|first| left.any(|it| it != first)),
            "without one of its folds, only one class is left to train on; \
             at least two classes need two different examples, or groups of them"
        );
    }
    Ok(folds)
}

/// The notes of a fold's job would describe a file that the user does not have.
struct WithoutNotes<'a>(&'a mut dyn Observer);

impl Observer for WithoutNotes<'_> {
    fn progress(&mut self, run: &Run) {
        self.0.progress(run);
    }

    fn should_stop(&mut self) -> bool {
        self.0.should_stop()
    }

    fn interrupt(&self) -> Arc<AtomicBool> {
        self.0.interrupt()
    }
}
