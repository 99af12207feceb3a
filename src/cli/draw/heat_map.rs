//! Attention weights as shaded percentages.

use std::ops::Range;

use console::{Alignment, colors_enabled, measure_text_width, pad_str, style, truncate_str};
use serde::Serialize;
use wgpu_attn::model::AttentionMap;

use super::{GAP, isolated};
use crate::cli::output::printable;

/// From near black through purple and orange to pale yellow, in a terminal's 256 colours.
const COLOURS: [u8; 10] = [235, 236, 53, 90, 126, 162, 204, 209, 215, 229];
/// What stands for them without colour.
const BLOCKS: [char; 5] = [' ', '░', '▒', '▓', '█'];
const WIDEST_LABEL: usize = 12;
/// Three digits, and a column on each side.
const NARROWEST_CELL: usize = 5;

/// Weights from 0 to 1, with a [`label`] for each row and column. Tokens that are left out leave a
/// [`GAP`] without weights, so that the others do not read as the whole text.
#[derive(Serialize)]
pub struct HeatMap {
    rows: Vec<String>,
    columns: Vec<String>,
    weights: Vec<Vec<Option<f32>>>,
}

/// A token as a short label that cannot disturb what stands beside it.
fn label(token: &str) -> String {
    isolated(&truncate_str(&printable(token), WIDEST_LABEL, "…"))
}

/// The tokens that are shown, with one `None` for each run of the others.
fn with_gaps(tokens: &[String], shown: &[usize]) -> Vec<Option<usize>> {
    let place = |token| shown.binary_search(&token).is_ok().then_some(token);
    let mut places = Vec::from_iter((0..tokens.len()).map(place));
    places.dedup();
    places
}

impl HeatMap {
    /// One head's `[queries, keys]`, for the tokens with the sorted numbers `shown`.
    pub fn of_head(head: &[Vec<f32>], tokens: &[String], shown: &[usize]) -> Self {
        let queries = match head.len() {
            1 => vec![Some(0)],
            _ => with_gaps(tokens, shown),
        };
        let row = |query: Option<usize>| match query {
            Some(query) => (label(&tokens[query]), head[query].clone()),
            None => (GAP.into(), Vec::new()),
        };
        Self::new(queries.into_iter().map(row), tokens, shown)
    }

    /// A row for each head, with its mean over the queries, and one for the mean of the heads.
    pub fn of_layer(layer: &AttentionMap, tokens: &[String], shown: &[usize]) -> Self {
        let names = (0..).map(|head| format!("head {head}"));
        let rows = names.zip(layer.shares_by_head());
        Self::new(rows.chain([("mean".into(), layer.shares())]), tokens, shown)
    }

    fn new(
        rows: impl Iterator<Item = (String, Vec<f32>)>,
        tokens: &[String],
        shown: &[usize],
    ) -> Self {
        let keys = with_gaps(tokens, shown);
        let pick = |row: Vec<f32>| keys.iter().map(|key| row.get((*key)?).copied()).collect();
        let (rows, weights) = rows.map(|(name, row)| (name, pick(row))).unzip();
        let heading = |key: &Option<usize>| key.map_or(GAP.into(), |it| label(&tokens[it]));
        Self {
            rows,
            columns: keys.iter().map(heading).collect(),
            weights,
        }
    }

    /// Only the weights, as `[rows, columns]`.
    pub fn without_gaps(&self) -> Vec<Vec<f32>> {
        let rows = (self.weights.iter()).map(|row| Vec::from_iter(row.iter().flatten().copied()));
        rows.filter(|it| !it.is_empty()).collect()
    }

    /// The numbers of its rows and of its columns.
    pub fn size(&self) -> [usize; 2] {
        [self.rows.len(), self.columns.len()]
    }

    /// The widths of its widest row label and of its widest column label.
    pub fn label_widths(&self) -> [usize; 2] {
        let widest = |labels: &Vec<String>| labels.iter().map(|it| measure_text_width(it)).max();
        [&self.rows, &self.columns].map(|labels| widest(labels).unwrap_or(0))
    }

    /// Columns that do not fit go on in another band below.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let [margin, widest] = self.label_widths();
        let room = width - margin - 1;
        let cell_for = |label_width: usize| (label_width + 1).max(NARROWEST_CELL);
        let can_be_even = cell_for(widest) * self.columns.len() <= room;
        let cell = |label: &String| match can_be_even {
            true => cell_for(widest),
            false => cell_for(measure_text_width(label)),
        };
        let cells: Vec<_> = self.columns.iter().map(cell).collect();

        let band = |columns: Range<usize>| {
            let pad = |text, width, side| pad_str(text, width, side, None).into_owned();
            let heading =
                |key: usize| pad(&self.columns[key], cells[key] - 1, Alignment::Right) + " ";
            let headings: String = columns.clone().map(heading).collect();
            let mut lines = vec![format!("{:margin$} {headings}", "")];
            for (name, weights) in self.rows.iter().zip(&self.weights) {
                let row: String = columns
                    .clone()
                    .map(|key| shaded(weights[key], cells[key]))
                    .collect();
                lines.push(format!("{} {row}", pad(name, margin, Alignment::Right)));
            }
            lines
        };
        Vec::from_iter(bands(&cells, room).into_iter().map(band)).join(&String::new())
    }
}

/// Cuts cells of these widths into the longest runs that fit.
fn bands(cells: &[usize], room: usize) -> Vec<Range<usize>> {
    let mut bands: Vec<Range<usize>> = Vec::new();
    for next in 0..cells.len() {
        match bands.last_mut() {
            Some(band) if cells[band.start..=next].iter().sum::<usize>() <= room => band.end += 1,
            _ => bands.push(next..next + 1),
        }
    }
    bands
}

fn shaded(weight: Option<f32>, width: usize) -> String {
    let Some(weight) = weight else {
        return " ".repeat(width);
    };
    let number = format!("{:>1$.0}", 100.0 * weight, width - 1);
    // By the square root, so that the small weights of a long input still differ.
    let level = |levels: usize| ((weight.sqrt() * levels as f32) as usize).min(levels - 1);
    if !colors_enabled() {
        return format!("{number}{}", BLOCKS[level(BLOCKS.len())]);
    }
    let level = level(COLOURS.len());
    let ink = match level {
        0..=1 => 246,
        2..=5 => 255,
        _ => 16,
    };
    let cell = style(number + " ").color256(ink);
    cell.on_color256(COLOURS[level]).to_string()
}
