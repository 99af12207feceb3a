// Gives the listed rows of `weights` [any, columns] the decay of the updates that passed them by, one
// after another, so that the bits are those of rows that took part.
//
//   table  at `listed`, the rows; at `owed`, the share of a weight that each update left, oldest first
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    if place.row >= params.rows {
        return;
    }
    let at = dense(table[params.listed + place.row], 1u, params.columns);
    let skips = {{ control.array }}[0].skips;
    var quad = load_weights(at, 0u, place.column);
    for (var update = 0u; update < params.updates; update++) {
        if ((skips >> (params.updates - 1u - update)) & 1u) == 0u {
            quad *= bitcast<f32>(table[params.owed + update]);
        }
    }
    store_weights(at, 0u, place.column, quad);
}
