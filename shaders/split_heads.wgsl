// Gives each head a matrix of its own, padded with zeros. `sharers` heads in a row get the same.
//
//   joined  [tokens, heads / sharers, columns]
//   split   [sequences, heads, longest, columns]
//   table   each sequence's first token, and the end of the last
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    if place.row >= params.rows {
        return;
    }
    let head = place.row / params.longest % params.heads;
    let sequence = place.row / params.longest / params.heads;
    let first = table[params.table + sequence];
    let length = table[params.table + sequence + 1u] - first;

    let stride = params.heads / params.sharers * params.columns;
    let source = Matrix(first * stride + head / params.sharers * params.columns, stride, length, params.columns);
    let quad = load_joined(source, place.row % params.longest, place.column);
    store_split(dense(0u, params.rows, params.columns), place.row, place.column, quad);
}
