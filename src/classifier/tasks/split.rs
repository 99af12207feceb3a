//! Holding out rows for validation.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::Truths;
use crate::Result;
use crate::error::ensure;

/// `0..len` in a random order that is the same on every platform.
pub(crate) fn shuffled(len: usize, seed: u64) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut order: Vec<_> = (0..len).collect();
    for last in (1..len).rev() {
        order.swap(last, random.u32(..=last as u32) as usize);
    }
    order
}

/// Splits examples at random into rows for training and for validation, by their numbers.
///
/// Each class gives `fraction` of its rows, to within one, but keeps at least one for training.
pub fn hold_out(classes: &[u32], fraction: f64, seed: u64) -> Result<[Vec<usize>; 2]> {
    ensure!(
        (0.0..1.0).contains(&fraction),
        "the validation share must be at least 0 and below 1, but it is {fraction}"
    );
    let mut order = shuffled(classes.len(), seed);
    order.sort_by_key(|row| classes[*row]);
    let (mut training, mut validation) = (Vec::new(), Vec::new());
    // What rounding leaves over goes to the next class, so that many small classes still give their share.
    let mut owed = 0.0;
    for rows in order.chunk_by(|a, b| classes[*a] == classes[*b]) {
        owed += fraction * rows.len() as f64;
        let held = (owed.round() as usize).min(rows.len() - 1);
        owed = (owed - held as f64).min(0.5);
        validation.extend(&rows[..held]);
        training.extend(&rows[held..]);
    }
    training.sort_unstable();
    validation.sort_unstable();
    Ok([training, validation])
}

/// The validation rows of [`hold_out`], where each row has a group that stays whole. Groups are numbered
/// from 0 in the order of their first rows, and each counts once, however many rows it has.
pub(crate) fn hold_out_groups(
    classes: &[u32],
    groups: &[usize],
    fraction: f64,
    seed: u64,
) -> Result<Vec<usize>> {
    const MIXED: u32 = u32::MAX - 1;
    let (mut strata, mut sizes) = (Vec::new(), Vec::new());
    for (&group, &class) in groups.iter().zip(classes) {
        if group == strata.len() {
            strata.push(class);
            sizes.push(0);
        }
        strata[group] = if strata[group] == class { class } else { MIXED };
        sizes[group] += 1;
    }
    let mean_size = classes.len() as f64 / sizes.len() as f64;
    // A few large groups still give one.
    let has_rows_to_give = fraction * classes.len() as f64 >= 1.0;
    let least = if has_rows_to_give {
        1.0 / sizes.len().max(2) as f64
    } else {
        0.0
    };
    let [_, drawn] = hold_out(&strata, fraction.max(least), seed)?;

    // One text that fills much of a file would be all that the validation rows measure.
    let largest = (fraction * classes.len() as f64).max(2.0 * mean_size);
    let mut is_held = vec![false; sizes.len()];
    drawn
        .into_iter()
        .for_each(|it| is_held[it] = f64::from(sizes[it]) <= largest);
    let rows = || groups.iter().copied().zip(classes);
    let mut trained = HashSet::from_iter(rows().filter(|it| !is_held[it.0]).map(|it| it.1));
    for (group, class) in rows() {
        is_held[group] &= !trained.insert(class);
    }
    Ok((0..groups.len())
        .filter(|row| is_held[groups[*row]])
        .collect())
}

/// The rows of each fold of a cross-validation, in order. The largest groups go first, each to the fold
/// that has the fewest rows of its classes so far.
pub(crate) fn folds(
    classes: &[u32],
    groups: &[usize],
    count: usize,
    seed: u64,
) -> Result<Vec<Vec<usize>>> {
    let mut members = vec![Vec::new(); groups.iter().max().map_or(0, |last| last + 1)];
    (groups.iter().enumerate()).for_each(|(row, group)| members[*group].push(row));
    members.retain(|rows| !rows.is_empty());
    ensure!(
        members.len() >= count,
        "its different examples, or groups of them, number {}, too few for `folds` {count}; choose fewer, or add rows",
        members.len()
    );
    let mut order = shuffled(members.len(), seed);
    order.sort_by_key(|group| Reverse(members[*group].len()));

    let (mut folds, mut counts) = (vec![Vec::new(); count], HashMap::<_, usize>::default());
    for rows in order.into_iter().map(|group| &members[group]) {
        let own = |fold: usize| rows.iter().map(move |row| (fold, classes[*row]));
        let alike = |fold| own(fold).filter_map(|it| counts.get(&it)).sum::<usize>();
        let emptiest = (0..count).min_by_key(|it| (alike(*it), folds[*it].len()));
        let fold = emptiest.unwrap_or_default();
        own(fold).for_each(|it| *counts.entry(it).or_default() += 1);
        folds[fold].extend(rows);
    }
    folds.iter_mut().for_each(|rows| rows.sort_unstable());
    Ok(folds)
}

impl Truths {
    /// For [`hold_out`]: groups that should each give their share. An example goes with its rarest
    /// label, or with the numbers next to its own.
    pub fn strata(&self, labels: usize) -> Vec<u32> {
        const NEIGHBOURS: usize = 20;
        if let Self::Number(numbers) = self {
            let mut order = Vec::from_iter(0..numbers.len());
            order.sort_by(|a, b| numbers[*a].total_cmp(&numbers[*b]));
            let mut strata = vec![0; numbers.len()];
            for (rank, example) in order.into_iter().enumerate() {
                strata[example] = (rank / NEIGHBOURS) as u32;
            }
            return strata;
        }
        let counts = self.counts(labels);
        let rarest = |own: &[u32]| own.iter().copied().min_by_key(|it| counts[*it as usize]);
        self.labels()
            .map(|own| rarest(own).unwrap_or(u32::MAX))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_gives_its_share_and_keeps_a_row() {
        let classes = [vec![0; 100], vec![1; 20], vec![2; 1]].concat();
        let [training, validation] = hold_out(&classes, 0.1, 7).unwrap();
        let held = |class| {
            validation
                .iter()
                .filter(|row| classes[**row] == class)
                .count()
        };
        assert_eq!([held(0), held(1), held(2)], [10, 2, 0]);
        assert_eq!(training.len() + validation.len(), 121);
        assert!(training.iter().all(|row| !validation.contains(row)));
        assert_ne!(validation, hold_out(&classes, 0.1, 8).unwrap()[1]);
    }

    #[test]
    fn each_fold_has_its_share_of_each_class() {
        let classes = [vec![0; 50], vec![1; 10], vec![2; 5]].concat();
        let groups = Vec::from_iter(0..65);
        let drawn = folds(&classes, &groups, 5, 0).unwrap();
        for fold in &drawn {
            let count = |class| fold.iter().filter(|row| classes[**row] == class).count();
            assert_eq!([0, 1, 2].map(count), [10, 2, 1]);
        }
        let mut all = drawn.concat();
        all.sort_unstable();
        assert_eq!(all, groups);
        assert_ne!(drawn, folds(&classes, &groups, 5, 1).unwrap());
    }

    #[test]
    fn a_group_stays_whole_and_no_fold_is_empty() {
        let drawn = folds(&[0, 1, 0, 1, 0, 1, 0], &[0, 0, 1, 1, 0, 2, 0], 3, 0).unwrap();
        assert_eq!(drawn, [vec![0, 1, 4, 6], vec![2, 3], vec![5]]);
    }
}
