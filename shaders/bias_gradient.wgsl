// The gradient of unfused attention's pairwise bias: the sum over the sequences and heads that share it.
//
//   d_scores  [sequences, heads, queries, columns]
//   d_bias    [bias_sequences, bias_heads, queries, columns], where either is 1 or else all
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    if place.row >= params.rows {
        return;
    }
    let block = place.row / params.queries;
    var total = vec4f();
    for (var sequence = block / params.bias_heads; sequence < params.sequences; sequence += params.bias_sequences) {
        for (var head = block % params.bias_heads; head < params.heads; head += params.bias_heads) {
            let at = dense(sequence * params.heads + head, params.queries, params.columns);
            total += load_d_scores(at, place.row % params.queries, place.column);
        }
    }
    store_d_bias(dense(0u, params.rows, params.columns), place.row, place.column, total);
}
