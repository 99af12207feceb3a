// y = dropout(activate(gate) ∘ up). With `d_y` it is the backward:
//
//     d_gate = dropout(d_y) ∘ up ∘ slope(gate)        d_up = dropout(d_y) ∘ activate(gate)
//
//   joined  [rows, 2 × columns]  gate and up, side by side
//   d_y     [rows, columns]
//   result  y, or else d_gate and d_up side by side
# include "lib/quads.wgsl"
# include "lib/activation.wgsl"
# if dropout
  # include "lib/random.wgsl"
# endif

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    let at = dense(0u, params.rows, params.columns);
    let left = Matrix(0u, 2u * params.columns, params.rows, params.columns);
    let right = Matrix(params.columns, 2u * params.columns, params.rows, params.columns);
    let gate = load_joined(left, place.row, place.column);
    let up = load_joined(right, place.row, place.column);
    let kept = {{ "dropout_factors(0u, vec4u(place.row), quad_from(place.column))" if dropout else "vec4f(1.0)" }};
# if d_y
    let upstream = load_d_y(at, place.row, place.column) * kept;
    store_result(left, place.row, place.column, upstream * up * slope(gate));
    store_result(right, place.row, place.column, upstream * activate(gate));
# else
    store_result(at, place.row, place.column, activate(gate) * up * kept);
# endif
}
