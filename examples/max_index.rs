//! Trains the max-index model, and finds out how it works: the figures of `docs/max-index.md`.

use wgpu_attn::data::{Dataset, Features, Labels, MaxIndex};
use wgpu_attn::model::{Architecture, Config, Explainer, Model, Predictor};
use wgpu_attn::train::{Examples, Recipe, Trainer};
use wgpu_attn::{Device, FutureExt, Result};

const HEADS: usize = 4;

fn main() -> Result<()> {
    let seed = std::env::args()
        .nth(1)
        .and_then(|it| it.parse().ok())
        .unwrap_or(0);
    let task = MaxIndex {
        seed,
        ..MaxIndex::default()
    };
    let model = train(task)?;

    println!("Changed weights, and the accuracy at length 8");
    let data = task.evaluation(8)?;
    for (change, model) in changed_models(&model, task)? {
        let evaluation = Predictor::new(&Device::cpu(), model)?
            .evaluate(&data)
            .block_on()?;
        println!("  {change:28}{:5.1} %", 100.0 * evaluation.accuracy());
    }

    println!("\n{:28}examples  right  found  by each head  (in %)", "");
    for length in [2, 4, 8, 12, 32] {
        let all = outcomes(&model, &task.evaluation(length)?)?;
        let report = |name: &str, counts: &dyn Fn(&Outcome) -> bool| {
            summarise(name, &Vec::from_iter(all.iter().filter(|it| counts(it))));
        };
        report(&format!("length {length}"), &|_| true);
        if [8, 12].contains(&length) {
            report("  some head found it", &|it| it.is_found());
            report("  no head found it", &|it| !it.is_found());
            for rows in [0..192, 192..224, 224..256] {
                report(&format!("  highest row in {rows:?}"), &|it| {
                    rows.contains(&it.highest)
                });
            }
        }
    }

    println!("\nHow often each head finds a row when it is the highest of 8, in %");
    let all = outcomes(&model, &data)?;
    for row in 244..256 {
        summarise(
            &format!("  row {row}"),
            &Vec::from_iter(all.iter().filter(|it| it.highest == row)),
        );
    }
    Ok(())
}

fn train(task: MaxIndex) -> Result<Model> {
    let config = Config {
        architecture: Architecture::Attention {
            dim: task.dim,
            heads: HEADS,
            dropout: 0.1,
        },
        features: Features::MaxIndex(task),
        labels: Labels(task.labels()?),
    };
    let mut recipe = Recipe::max_index();
    recipe.seed = task.seed;
    let mut trainer = Trainer::new(&Device::cpu(), config, Examples::MaxIndex(task), recipe, 0)?;
    while trainer.step()? {}
    trainer.model().block_on()
}

/// The model with one part taken away at a time.
fn changed_models(model: &Model, task: MaxIndex) -> Result<Vec<(String, Model)>> {
    let dim = task.dim;
    let edit = |model: &Model, name: &str, new: &dyn Fn(usize, f32) -> f32| {
        let mut model = model.clone();
        let array = model
            .weights
            .get_mut(&format!("attention.{name}"))
            .expect("it has the tensor");
        (array.values.iter_mut().enumerate()).for_each(|(at, value)| *value = new(at, *value));
        model
    };
    // The mean of all rows' queries becomes the bias, and the first row no longer counts.
    let (table, weight) = (
        task.table()?,
        &model.weights["attention.query.weight"].values,
    );
    let mean_query = |output: usize, bias: f32| {
        let products = table
            .iter()
            .zip(weight[output * dim..][..dim].iter().cycle());
        bias + products.map(|(x, w)| x * w).sum::<f32>() / task.size as f32
    };
    let one_query = edit(
        &edit(model, "query.bias", &mean_query),
        "query.weight",
        &|_, _| 0.0,
    );

    let mut models = vec![
        ("none".into(), model.clone()),
        ("one query for all examples".into(), one_query),
        (
            "even attention".into(),
            edit(model, "key.weight", &|_, _| 0.0),
        ),
    ];
    for head in 0..HEADS {
        let mute = |at, weight| {
            if at % dim / (dim / HEADS) == head {
                weight
            } else {
                0.0
            }
        };
        models.push((
            format!("only head {head}"),
            edit(model, "output.weight", &mute),
        ));
    }
    Ok(models)
}

struct Outcome {
    highest: u32,
    is_right: bool,
    /// For each head, whether the highest row has its largest weight.
    found_by: Vec<bool>,
}

impl Outcome {
    fn is_found(&self) -> bool {
        self.found_by.contains(&true)
    }
}

fn outcomes(model: &Model, data: &Dataset) -> Result<Vec<Outcome>> {
    let mut explainer = Explainer::new(&Device::cpu(), model.clone(), data.longest())?;
    let explanations = explainer.explain(data).block_on()?;
    let mut outcomes = Vec::new();
    for (example, explanation) in explanations.iter().enumerate() {
        let rows = data.table_rows(example).unwrap_or_default();
        let highest = rows.iter().copied().max().unwrap_or(0);
        let favourites = explanation.layers[0].favourites().into_iter();
        outcomes.push(Outcome {
            highest,
            is_right: explanation.prediction.best().0 == highest as usize % 3,
            found_by: favourites.map(|token| rows[token] == highest).collect(),
        });
    }
    Ok(outcomes)
}

fn summarise(name: &str, outcomes: &[&Outcome]) {
    let share = |holds: &dyn Fn(&Outcome) -> bool| {
        100.0 * outcomes.iter().filter(|it| holds(it)).count() as f64 / outcomes.len() as f64
    };
    let heads = (0..HEADS).map(|head| format!("{:4.0}", share(&|it| it.found_by[head])));
    let (right, found) = (share(&|it| it.is_right), share(&Outcome::is_found));
    println!(
        "{name:28}{:8}{right:7.1}{found:7.1}{}",
        outcomes.len(),
        String::from_iter(heads)
    );
}
