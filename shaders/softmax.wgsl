// weights = softmax(products · scale + bias) over the visible keys, and 0 elsewhere.
//
//   products, weights  [sequences, heads, queries, columns], padded to the longest sequence
//   table              the numbers of queries and keys of each sequence
# include "lib/rows.wgsl"
# include "lib/scores.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);
    let block = min(row, params.rows - 1u) / params.queries;
    let lengths = params.lengths + 2u * (block / params.heads);
    let sequence = Sequence(block / params.heads, 0u, table[lengths], 0u, table[lengths + 1u]);
    let head = block % params.heads;
    let query = vec4u(row % params.queries);
# set scores = "score(sequence, head, query, quad_from(column), load_products(at, row, column))"

    var peaks = vec4f(LOWEST_PEAK);
    {{ each_quad }} {
        peaks = max(peaks, {{ scores }});
    }
    peaks = vec4f(max4(max_lanes(peaks, thread)));

    var totals = vec4f();
    {{ each_quad }} {
        totals += decay({{ scores }} - peaks);
    }
    let inverse = invert(vec4f(row_sum(totals, thread)));

    {{ each_quad }} {
        store_weights(at, row, column, decay({{ scores }} - peaks) * inverse);
    }
}
