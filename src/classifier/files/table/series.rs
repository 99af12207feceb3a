//! Gathers a table's rows, each one step, into sequences.

use std::collections::HashMap;

use crate::classifier::files::limits::{EXAMPLES, VALUES};
use crate::classifier::files::source::{Entry, Run};
use crate::classifier::files::{Problem, quoted};

/// Its first row, which gains the steps of the others, and the time of each step.
type Sequence = (Entry, Vec<Option<f64>>);

/// Sequences come in the order of their first rows. Their rows may be mixed, so all are read at once.
pub fn of_steps(rows: Run<Entry>) -> Result<Run<Entry>, Problem> {
    let (mut sequences, mut numbers) = (Vec::<Sequence>::new(), HashMap::new());
    let mut values = 0;
    for row in rows {
        let mut row = row?;
        if let Some(problem) = &row.flaws.problem {
            return Err(row.place.blame(problem));
        }
        let (name, time) = *row.step_of.take().unwrap_or_default();
        if name.is_empty() {
            return Err(row
                .place
                .blame("`series_column` is empty; name the sequence in each row"));
        }
        values += row.steps.len();
        VALUES.check(values)?;
        let Some(&number) = numbers.get(&name) else {
            numbers.insert(name, sequences.len());
            sequences.push((row, vec![time]));
            EXAMPLES.check(sequences.len())?;
            continue;
        };
        let (first, times) = &mut sequences[number];
        if first.label.is_empty() {
            (first.label, first.has_list) = (row.label, row.has_list);
        } else if !row.label.is_empty() && row.label != first.label {
            return Err(row.place.blame(format!(
                "the sequence {} has the labels {} and {}; give each sequence one",
                quoted(&name),
                quoted(&first.label),
                quoted(&row.label)
            )));
        }
        first.steps.extend(row.steps);
        times.push(time);
    }
    Ok(Box::new(
        sequences.into_iter().map(|it| Ok(in_time_order(it))),
    ))
}

/// Unless every time is known, the file's order stays.
fn in_time_order((mut entry, times): Sequence) -> Entry {
    let features = entry.steps.len() / times.len();
    if let Some(times) = times.into_iter().collect::<Option<Vec<_>>>() {
        let mut steps = Vec::from_iter(times.into_iter().zip(entry.steps.chunks(features)));
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        entry.steps = steps
            .into_iter()
            .flat_map(|(_, step)| step)
            .copied()
            .collect();
    }
    entry
}
