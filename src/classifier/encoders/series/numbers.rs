//! Lists of numbers that are learned from the training rows.

use std::ops::Deref;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// Each column's mean and spread.
pub(super) struct Moments {
    pub mean: Vec<f64>,
    /// 1 for a column that never varies, which is so left at its scale.
    pub deviation: Vec<f64>,
}

impl Moments {
    pub fn of<'a>(rows: impl Iterator<Item = &'a [f32]> + Clone, width: usize) -> Self {
        let count = rows.clone().count().max(1) as f64;
        let means_of = |term: &dyn Fn(usize, f64) -> f64| {
            let mut sums = vec![0.0; width];
            for row in rows.clone() {
                for (column, value) in row.iter().enumerate() {
                    sums[column] += term(column, f64::from(*value));
                }
            }
            Vec::from_iter(sums.into_iter().map(|sum| sum / count))
        };
        let mean = means_of(&|_, value| value);
        let variance = means_of(&|column, value| (value - mean[column]).powi(2));
        let spread = |it: f64| if it > 0.0 { it.sqrt() } else { 1.0 };
        let deviation = variance.into_iter().map(spread).collect();
        Self { mean, deviation }
    }
}

/// Finite numbers that are saved as one string: their little-endian bytes in Base64.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Packed(Vec<f32>);

impl Deref for Packed {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl FromIterator<f32> for Packed {
    fn from_iter<I: IntoIterator<Item = f32>>(numbers: I) -> Self {
        Self(Vec::from_iter(numbers))
    }
}

impl From<Packed> for String {
    fn from(numbers: Packed) -> Self {
        let bytes = numbers.iter().flat_map(|it| it.to_le_bytes());
        BASE64_STANDARD.encode(Vec::from_iter(bytes))
    }
}

impl TryFrom<String> for Packed {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let problem = "a list of the filters' numbers is damaged";
        let bytes = BASE64_STANDARD.decode(text).map_err(|_| problem)?;
        let (whole, rest) = bytes.as_chunks();
        let numbers = Self::from_iter(whole.iter().copied().map(f32::from_le_bytes));
        let is_sound = rest.is_empty() && numbers.iter().all(|it| it.is_finite());
        is_sound.then_some(numbers).ok_or(problem)
    }
}
