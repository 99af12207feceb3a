//! Every kernel that this processor has, against f64.

use super::*;

/// Rows, depth and columns: every size of tile, and each loop around them more than once.
fn sizes() -> impl Iterator<Item = [usize; 3]> {
    let edges = (1..=7).flat_map(|rows| [3, 8, 13, 30, 41, 67].map(|it| [rows, rows + it, it]));
    edges.chain([[26, 530, 400], [1543, 64, 65], [2, 40, 0], [0, 40, 9]])
}

fn random(len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| 2.0 * random.f32() - 1.0).collect()
}

fn view(values: &[f32], [rows, columns]: [usize; 2], is_transposed: bool) -> Matrix<'_> {
    match is_transposed {
        true => Matrix::dense(values, [columns, rows]).transposed(),
        false => Matrix::dense(values, [rows, columns]),
    }
}

fn exact(a: Matrix, b: Matrix) -> Vec<f64> {
    let at = |it: Matrix, row, column| {
        f64::from(it.elements[row * it.row_stride + column * it.column_stride])
    };
    let element = |row, column| {
        (0..a.columns)
            .map(|it| at(a, row, it) * at(b, it, column))
            .sum()
    };
    Vec::from_iter((0..a.rows * b.columns).map(|it| element(it / b.columns, it % b.columns)))
}

/// What `write` makes of a matrix of ones, with 1 added wherever it finishes. Its surroundings must stay.
fn written([rows, columns]: [usize; 2], write: impl FnOnce(&mut MatrixMut, Finish)) -> Vec<f32> {
    let mut all = vec![1.0; (rows + 1) * (columns + 1)];
    let mut whole = MatrixMut::dense(&mut all, [rows + 1, columns + 1]);
    write(
        &mut whole.block([0..rows, 0..columns]),
        &mut |_, mut part| {
            (0..part.height()).for_each(|row| part.row(row).iter_mut().for_each(|it| *it += 1.0));
        },
    );
    assert!(whole.row(rows).iter().all(|it| *it == 1.0));
    assert!((0..rows).all(|row| whole.row(row)[columns] == 1.0));
    (0..rows)
        .flat_map(|row| whole.row(row)[..columns].to_vec())
        .collect()
}

fn assert_near(values: &[f32], expected: impl Fn(usize) -> f64, bound: f64, size: [usize; 3]) {
    for (index, value) in values.iter().enumerate() {
        let expected = expected(index);
        assert!(
            (f64::from(*value) - expected).abs() <= bound,
            "{size:?}: {value} at {index}, not {expected}"
        );
    }
}

#[test]
fn products_in_f32_are_right_in_every_layout() {
    for size @ [rows, depth, columns] in sizes() {
        let (a, b) = (random(rows * depth), random(depth * columns));
        for layout in 0..4 {
            let a = view(&a, [rows, depth], layout & 1 > 0);
            let b = view(&b, [depth, columns], layout & 2 > 0);
            let (sums, accumulate) = (exact(a, b), (rows + layout) % 2 == 1);
            let expected = |it: usize| 0.5 * sums[it] + f64::from(accumulate) + 1.0;
            for floats in Floats::all() {
                for is_thin in [false, true].into_iter().take(1 + usize::from(layout == 2)) {
                    let product = Product {
                        a,
                        b,
                        scale: 0.5,
                        accumulate,
                    };
                    let values = written([rows, columns], |c, finish| {
                        floats.write(product, is_thin, c, finish)
                    });
                    assert_near(&values, expected, 1e-6 + 1e-7 * depth as f64, size);
                }
            }
        }
    }
}

#[test]
fn a_product_without_depth_is_zero() {
    let (a, b) = (Matrix::dense(&[], [9, 0]), Matrix::dense(&[], [0, 20]));
    let values = written([9, 20], |c, finish| c.multiply_then([a, b], false, finish));
    assert_eq!(values, [1.0; 180]);
}

/// Each packed form of some weights.
fn forms(columns: Matrix) -> impl Iterator<Item = Packed> {
    let floats = Floats::all().map(move |it| Packed::with(it, None, columns));
    floats.chain(Dots::all().map(move |it| Packed::with(*FLOATS, Some(it), columns)))
}

fn times(a: Matrix, packed: &Packed, columns: Range<usize>) -> Vec<f32> {
    written([a.rows, columns.len()], |c, finish| {
        packed.multiply_then(a, columns.start, c, finish)
    })
}

#[test]
fn packed_weights_are_exact_on_whole_numbers() {
    for size @ [rows, depth, columns] in sizes().chain([[7, 2100, 200]]).filter(|it| it[2] > 0) {
        // Each row spans 254, so its step is 1. Neighbours are often both extreme, which could saturate.
        let whole = |values: Vec<f32>, [low, high]: [f32; 2]| {
            let whole = values
                .iter()
                .enumerate()
                .map(|(index, it)| match index % depth {
                    0 => low,
                    1 => high,
                    _ => (it * 500.0).round().clamp(low, high),
                });
            Vec::from_iter(whole)
        };
        let a = whole(random(rows * depth), [-4.0, 250.0]);
        let weights = whole(random(columns * depth), [-127.0, 127.0]);
        let (a, b) = (
            view(&a, [rows, depth], false),
            view(&weights, [columns, depth], false),
        );
        let sums = exact(a, b.transposed());
        for packed in forms(b) {
            assert_eq!(packed.unpack(), weights);
            // Past 2²⁴, f32 itself rounds.
            let bound = if depth < 500 { 0.0 } else { 8.0 };
            assert_near(
                &times(a, &packed, 0..columns),
                |it| sums[it] + 1.0,
                bound,
                size,
            );
        }
    }
}

#[test]
fn a_packed_product_depends_on_no_other_row_or_column() {
    let size @ [rows, depth, columns] = [15, 70, 150];
    let mut a = random(rows * depth);
    // One row each that is huge, zero, positive, negative, and not a number.
    let changes = [
        |it| it * 1e30,
        |_| 0.0,
        f32::abs,
        |it: f32| -it.abs(),
        f32::sqrt,
    ];
    for (row, change) in a.chunks_mut(depth).skip(10).zip(changes) {
        row.iter_mut().for_each(|it| *it = change(*it));
    }
    let weights = Rows::round(&random(columns * depth), depth).widen();
    let (a, b) = (
        view(&a, [rows, depth], false),
        view(&weights, [columns, depth], false),
    );
    for packed in forms(b) {
        let all = times(a, &packed, 0..columns);
        for (row, values) in all.chunks(columns).enumerate().take(14) {
            let a = a.rows(row..row + 1);
            assert_eq!(times(a, &packed, 64..columns), values[64..]);
            // An input is off by up to 1/254 of the largest, and the errors add like noise.
            let largest = a.row(0).iter().fold(0.0, |most, it| it.abs().max(most));
            let bound = f64::from(largest) / 254.0 * 2.0 * (depth as f64).sqrt();
            let sums = exact(a, b.transposed());
            assert_near(values, |it| sums[it] + 1.0, bound, size);
        }
        assert!(all[14 * columns..].iter().all(|it| it.is_nan()));
    }
}

#[test]
fn only_weights_that_lose_nothing_multiply_in_int8() {
    let mut values = random(300 * 16);
    for (row, values) in values.chunks_mut(16).enumerate() {
        values
            .iter_mut()
            .for_each(|it| *it *= 2_f32.powi(row as i32 / 2 - 140));
    }
    let is_int8 = |values: &[f32]| {
        matches!(
            Packed::new(Matrix::dense(values, [300, 16]), true).form,
            Form::Bytes(..)
        )
    };
    assert!(!is_int8(&values));
    assert_eq!(is_int8(&Rows::round(&values, 16).widen()), DOTS.is_some());
}
