// One AdamW update of `weights` [any, columns] and its two moments. It also clears the gradient, and
// with `control`, records the decision there. With `table`, only the listed rows change. `sparse` is
// SparseAdam's rule, where ε is added before the second moment's correction.
# include "lib/quads.wgsl"
# include "lib/control.wgsl"

fn update(place: Place, state: Control) {
    let at = dense({{ "table[params.listed + place.row]" if table else "place.row" }}, 1u, params.columns);
    let column = place.column;
    let g = load_gradient(at, 0u, column) * state.gradient_factor;
    var first = load_first_moment(at, 0u, column);
    var second = load_second_moment(at, 0u, column);
    let retained = load_weights(at, 0u, column) * params.retained;
    store_gradient(at, 0u, column, vec4f());
    if (state.skips & 1u) != 0u {
        return;
    }

    first += params.first_rate * (g - first);
    // With β₂ near 0, a square that is small beside the last would cancel to nothing.
    second = max(second + params.second_rate * (g * g - second), params.second_rate * (g * g));
    store_first_moment(at, 0u, column, first);
    store_second_moment(at, 0u, column, second);

    let root = sqrt(state.second_correction);
    let step = params.learning_rate * root / state.first_correction;
    let epsilon = params.epsilon{{ " * root" if not sparse }};
    store_weights(at, 0u, column, retained - step * first / (sqrt(second) + epsilon));
}

fn run(group: u32, thread: u32) {
    let state = decide(thread);
# if control
    if group == 0u && thread == 0u {
        {{ control.array }}[0] = state;
    }
# endif
    for (var turn = 0u; turn < params.turns; turn++) {
        let place = place_of((group * params.turns + turn) * THREADS + thread);
        if place.row < params.rows {
            update(place, state);
        }
    }
}
