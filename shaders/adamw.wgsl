// One AdamW update of `weights` [any, columns] and its two moments. It also clears the gradient.
// With `table`, only the listed rows change, by SparseAdam's rule: no decay, and ε is added before
// the second moment's correction.
# include "lib/quads.wgsl"

struct Control { {{ control_fields }} }

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    if place.row >= params.rows {
        return;
    }
    let at = dense({{ "table[params.listed + place.row]" if table else "place.row" }}, 1u, params.columns);
    let column = place.column;
    let state = control[0];

    let raw = load_gradient(at, 0u, column);
    var first = load_first_moment(at, 0u, column);
    var second = load_second_moment(at, 0u, column);
    // Most of a pretrained vocabulary never occurs, and its zeros need not be written again.
    let is_used = any((bitcast<vec4u>(raw) | bitcast<vec4u>(first) | bitcast<vec4u>(second)) != vec4u());
    if is_used {
        store_gradient(at, 0u, column, vec4f());
    }
    if state.skip != 0u {
        return;
    }

    if is_used {
        let g = raw * state.gradient_factor;
        first += params.first_rate * (g - first);
        second += params.second_rate * (g * g - second);
        store_first_moment(at, 0u, column, first);
        store_second_moment(at, 0u, column, second);
    }

    let root = sqrt(state.second_correction);
    let step = params.learning_rate * root / state.first_correction;
    let epsilon = params.epsilon{{ " * root" if not table }};
    store_weights(at, 0u, column, load_weights(at, 0u, column) * params.retained - step * first / (sqrt(second) + epsilon));
}
