// sum = addend + term ∘ factor; or with `accumulate`, sum += term ∘ factor.
//
//   sum, factor  [rows, columns]
//   addend       [rows, addend_columns]
//   term         [rows, term_columns], moved `shift` columns to the right
//
// A shift to the left wraps around, as does a column before the term's first, which so loads as 0.
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let place = place_of(group * THREADS + thread);
    var value = load_term(dense(0u, params.rows, params.term_columns), place.row, place.column - params.shift);
# if factor
    value *= load_factor(at, place.row, place.column);
# endif
# if addend
    value += load_addend(dense(0u, params.rows, params.addend_columns), place.row, place.column);
# elif accumulate
    value += load_sum(at, place.row, place.column);
# endif
    store_sum(at, place.row, place.column, value);
}
