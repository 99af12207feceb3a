// y = dropout(activate(x)), all [blocks, block_rows, columns]. The same key gives the same mask, so
// with `slope_at`, which multiplies by the activation's slope there instead, this is its own backward
// and that of a matmul's epilogue.
# include "lib/quads.wgsl"
# include "lib/random.wgsl"
# include "lib/activation.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let place = place_of(group * THREADS + thread);
    var value = load_x(at, place.row, place.column);
# if activation and not slope_at
    value = activate(value);
# endif
    value *= dropout_factors(place.row / params.block_rows, vec4u(place.row % params.block_rows), quad_from(place.column));
# if slope_at
    value *= slope(load_slope_at(at, place.row, place.column));
# endif
    store_y(at, place.row, place.column, value);
}
