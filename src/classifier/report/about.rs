//! What was trained, on what, and how.

use serde_json::{Value, json};

use crate::classifier::encoders::{Architecture, Features};
use crate::classifier::files::DataFile;
use crate::classifier::fit::Outcome;
use crate::classifier::recipe::ClassWeights;

pub fn run(outcome: &Outcome) -> Value {
    let (model, background) = (&outcome.model, &outcome.background);
    let (config, settings, recipe) = (&model.config, &background.settings, &background.recipe);
    let (kind, layers, heads, dropout) = match config.architecture {
        Architecture::Attention { heads, dropout, .. } => ("a lone attention", 1, heads, dropout),
        Architecture::Encoder(it) => ("an encoder", it.layers, it.heads, it.dropout),
        Architecture::Pretrained(it) => {
            let dropout = it.dropout.max(it.attention_dropout).max(it.head_dropout);
            ("a pretrained encoder", it.layers, it.heads, dropout)
        }
    };
    // What sets the figures of training batches apart from those of the validation rows.
    let handicaps = [
        ("dropout", dropout.max(recipe.token_dropout) > 0.0),
        ("label smoothing", recipe.label_smoothing > 0.0),
        ("class weights", recipe.class_weights != ClassWeights::None),
    ];
    let names = |file: &Option<DataFile>| {
        let paths = file.iter().flat_map(DataFile::names);
        Value::from_iter(paths.map(|it| it.to_string_lossy()))
    };
    let first_file = settings.data.as_ref().map(DataFile::name);
    json!({
        "name": first_file.map(|it| it.file_name().unwrap_or(it.as_os_str()).to_string_lossy()),
        "data": names(&settings.data),
        "test": names(&settings.test),
        "columns": model.columns,
        "max_index": match config.features {
            Features::MaxIndex(task) => Some(task),
            _ => None,
        },
        "task": model.task.description(),
        "labels": config.labels.0.len(),
        "folder": background.folder.as_deref().map(|it| it.to_string_lossy()),
        "base": settings.from.as_deref().map(|it| it.to_string_lossy()),
        "kind": kind,
        "layers": layers,
        "heads": heads,
        "dim": config.architecture.dim(),
        "has_linear_path": config.features.wide().is_some(),
        "weights": model.weights.values().map(|it| it.values.len()).sum::<usize>(),
        "examples": outcome.examples,
        "epochs": outcome.epochs,
        "kept_epoch": outcome.kept_epoch,
        "seconds": format!("{:.1}", outcome.history.seconds),
        "batch_size": recipe.batch_size,
        "learning_rate": recipe.optimiser.learning_rate.to_string(),
        "seed": recipe.seed,
        "handicaps": Value::from_iter(handicaps.iter().filter(|it| it.1).map(|it| it.0)),
        "version": env!("CARGO_PKG_VERSION"),
    })
}
