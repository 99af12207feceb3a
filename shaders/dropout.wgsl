// y = dropout(x), all [blocks, block_rows, columns]. The same key gives the same mask, so this is
// its own backward. With `slope_at` it also multiplies by the activation's slope, which makes
// it the backward of a matmul's epilogue.
# include "lib/quads.wgsl"
# include "lib/random.wgsl"
# include "lib/activation.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let place = place_of(group * THREADS + thread);
    var value = load_x(at, place.row, place.column);
    value *= dropout_factors(place.row / params.block_rows, vec4u(place.row % params.block_rows), quad_from(place.column));
# if slope_at
    value *= slope(load_slope_at(at, place.row, place.column));
# endif
    store_y(at, place.row, place.column, value);
}
