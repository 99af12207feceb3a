//! The products of all pairs of examples. Where an example has more terms than there are examples, as a
//! series does, a step of the solver is far cheaper on them than on the features.

use rayon::prelude::*;

use crate::classifier::encoders::Wide;
use crate::engine::cpu::{Matrix, MatrixMut};

/// The rows of one task.
const BAND: usize = 128;

/// `[examples, examples]`, with 1 added for the bias, if that is the cheaper way. `scales` has the
/// square of what each feature is multiplied by.
pub fn products(wide: &Wide, scales: &[f32]) -> Option<Vec<f32>> {
    let (count, width) = (wide.len(), scales.len());
    if !wide.is_dense(width) || !(1..=width).contains(&count) {
        return None;
    }
    let mut scaled = vec![0.0; count * width];
    for (example, row) in scaled.chunks_mut(width).enumerate() {
        for &(feature, value) in wide.terms(example) {
            row[feature as usize] += value * scales[feature as usize].sqrt();
        }
    }
    let all = Matrix::dense(&scaled, [count, width]);
    let mut products = vec![1.0; count * count];
    let bands = products.par_chunks_mut(BAND * count).enumerate();
    bands.for_each(|(index, band)| {
        let (first, rows) = (index * BAND, band.len() / count);
        let own = all.rows(first..first + rows);
        MatrixMut::dense(band, [rows, count]).multiply(own, all.transposed(), 1.0, true);
    });
    Some(products)
}
