// Adds up the results of a reduction that was cut into slices, in a fixed order, and finishes them.
//
//   c_slices        [slices, blocks, rows, columns]  through the epilogue to c
//   row_sum_slices  [slices, sums]                   added to row_sums [sums]
# include "lib/quads.wgsl"
# include "lib/epilogue.wgsl"

fn run(group: u32, thread: u32) {
    let quad = group * THREADS + thread;
    let place = place_of(quad);
    let height = params.blocks * params.rows;
    if place.row < height {
        var total = vec4f();
        for (var slice = 0u; slice < params.slices; slice++) {
            total += load_c_slices(dense(slice, height, params.columns), place.row, place.column);
        }
        finish(place.row / params.rows, place.row % params.rows, place.column, total);
    }
# if row_sums
    if 4u * quad < params.sums {
        let at = dense(0u, params.slices, params.sums);
        var total = load_row_sums(at, 0u, 4u * quad);
        for (var slice = 0u; slice < params.slices; slice++) {
            total += load_row_sum_slices(at, slice, 4u * quad);
        }
        store_row_sums(at, 0u, 4u * quad, total);
    }
# endif
}
