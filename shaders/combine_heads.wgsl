// The transpose of `split_heads`: lays the heads side by side, adding up those that share a place.
//
//   split   [sequences, heads, longest, columns]
//   joined  [tokens, heads / sharers, columns]
//   table   each token's sequence and its position in it
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    if place.row >= params.rows {
        return;
    }
    let joined_heads = params.heads / params.sharers;
    let entry = params.table + 2u * (place.row / joined_heads);
    let first_block = table[entry] * params.heads + place.row % joined_heads * params.sharers;

    var total = vec4f();
    for (var block = first_block; block < first_block + params.sharers; block++) {
        total += load_split(dense(block, params.longest, params.columns), table[entry + 1u], place.column);
    }
    store_joined(dense(0u, params.rows, params.columns), place.row, place.column, total);
}
