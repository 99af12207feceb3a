//! Predictions as CSV.

use std::io::{self, Write};

use super::{answers, numbered, write_csv};
use crate::classifier::files::Chunk;
use crate::classifier::tasks::{Answer, Prediction};

/// Writes a row for each record: its kept columns, its inputs unless those are among them, and its result.
#[derive(Debug)]
pub struct Spreadsheet {
    labels: Vec<String>,
    top_k: Option<usize>,
    min_confidence: Option<f64>,
    records: usize,
    /// The columns of inputs, which the first record decides for all.
    inputs: usize,
}

impl Spreadsheet {
    /// For a model's labels. A result has the `top_k` likeliest, by default one, or all for a task of several
    /// labels. A record below `min_confidence` gets none.
    pub fn new(labels: &[String], top_k: Option<usize>, min_confidence: Option<f64>) -> Self {
        Self {
            labels: labels.into(),
            top_k,
            min_confidence,
            records: 0,
            inputs: 0,
        }
    }

    /// The row of the chunk's record with this index. The first of all comes under a header.
    pub fn write(
        &mut self,
        out: &mut impl Write,
        chunk: &Chunk,
        index: usize,
        prediction: &Prediction,
    ) -> io::Result<()> {
        let (headings, mut results): (Vec<_>, Vec<_>) =
            self.results(prediction).into_iter().unzip();
        self.records += 1;
        if self.records == 1 {
            let inputs = match chunk.inputs.most_texts() {
                0 => vec!["sequence".into()],
                _ if chunk.layout.keeps_texts() => Vec::new(),
                texts => (1..=texts).map(|it| numbered("text", it)).collect(),
            };
            self.inputs = inputs.len();
            let own = [inputs, headings].concat();
            let kept = chunk.layout.kept_columns_beside(&own);
            write_csv(out, kept.iter().chain(&own))?;
        }
        let record = &chunk.records[index];
        if record.fault.is_some() {
            results.fill(String::new());
        }
        let mut inputs = match chunk.inputs.texts_of(index) {
            [] => vec![self.records.to_string()],
            texts => texts.into(),
        };
        inputs.resize(self.inputs, String::new());
        write_csv(out, record.kept_cells().chain(inputs).chain(results))
    }

    /// Each cell with its heading.
    fn results(&self, prediction: &Prediction) -> Vec<(String, String)> {
        let (answer, confidence) = (prediction.answer(), prediction.confidence());
        let text = |answer: &Answer| match self.min_confidence {
            Some(least) if confidence < Some(least) => String::new(),
            _ => answers::text(answer, &self.labels),
        };
        let decimal = |probability: f64| format!("{probability:.6}");
        // One label is simply the first of the ranking.
        let has_own_cell = !matches!(answer, Answer::Label(_));
        let mut cells = Vec::new();
        if has_own_cell {
            cells.push((answers::key(answer).into(), text(answer)));
        }
        if let (Answer::Labels(_), None) = (answer, self.top_k) {
            for (label, name) in self.labels.iter().enumerate() {
                let probability = decimal(prediction.probability(label));
                cells.push((format!("probability_{name}"), probability));
            }
        } else {
            for (rank, (label, share)) in (1..).zip(prediction.likeliest(self.top_k.unwrap_or(1))) {
                cells.push((numbered("label", rank), text(&Answer::Label(label))));
                cells.push((numbered("probability", rank), decimal(share)));
            }
        }
        // An empty list of labels is an answer too, so it takes more than that to show an unsure record.
        let confidence = self.min_confidence.and(confidence).filter(|_| has_own_cell);
        cells.extend(confidence.map(|it| ("confidence".into(), decimal(it))));
        cells
    }
}
