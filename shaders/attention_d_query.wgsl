// The first pass of attention's backward. With the weights w recomputed from `stats`:
//
//     delta    = output · d_output                 (when `output` is bound; kept in `stats`)
//     d_scores = w ∘ (dropout(d_output · valueᵀ) - delta)
//     d_query  = d_scores · key · scale            (when `d_query` is bound)
# include "lib/attention.wgsl"

# if d_query
{{ define_dots("query", "key", "KEY_WIDTH") }}
{{ define_dots("d_output", "value", "VALUE_WIDTH") }}
# endif

fn run(group: u32, thread: u32) {
    join_team(thread);
    let sequence = sequence_of(group, params.heads);
    let top = top_query_of(group);
    let head = head_of(group, params.heads);
    let d_output_at = query_rows(params.d_output, sequence, head, VALUE_WIDTH);
    let stats_at = stats_of(sequence, head);
    let queries = quad_from(top + sum_row(0u));
    // Peaks, inverses and deltas, each with one component a query.
    var saved = transpose(mat4x4f(
# for i in range(4)
        load_stats(stats_at, queries[{{ i }}], 0u),
# endfor
    ));

# if output
    let output_at = query_rows(params.output, sequence, head, VALUE_WIDTH);
    var deltas = vec4f();
    for (var column = sum_column(0u); column < VALUE_WIDTH; column += DEPTH) {
  # for i in range(4)
        deltas[{{ i }}] += dot(load_output(output_at, queries[{{ i }}], column), load_d_output(d_output_at, queries[{{ i }}], column));
  # endfor
    }
    saved[2] = sum_lanes(deltas, thread);
    // Every lane has read the stats before one of them rewrites them.
    storageBarrier();
    if thread % LANES == 0u {
  # for i in range(4)
        store_stats(stats_at, queries[{{ i }}], 0u, transpose(saved)[{{ i }}]);
  # endfor
    }
# endif

# if d_query
    let query_at = query_rows(params.query, sequence, head, KEY_WIDTH);
    let key_at = key_rows(params.key, sequence, shared_head(head), KEY_WIDTH);
    let value_at = key_rows(params.value, sequence, shared_head(head), VALUE_WIDTH);
  # for chunk in key_chunks
    {{ begin("gradient" ~ chunk) }}
  # endfor

    for (var side = 0u; side < key_end(sequence, top); side += COLUMNS) {
        let products = query_dot_key(query_at, top, key_at, side);
        var tile = d_output_dot_value(d_output_at, top, value_at, side);
  # for i in range(quads)
        {
            let asking = vec4u(queries[{{ i % 4 }}]);
            let keys = others(side, {{ i }}u);
            let scores = score(sequence, head, asking, keys, products[{{ i }}]);
            let weights = weigh(scores, vec4f(saved[0][{{ i % 4 }}])) * saved[1][{{ i % 4 }}];
            tile[{{ i }}] = weights * (tile[{{ i }}] * kept(sequence, head, asking, keys) - saved[2][{{ i % 4 }}]);
        }
  # endfor
  # for chunk in key_chunks
        {{ mix("gradient" ~ chunk, "tile", "key", chunk) }}
  # endfor
    }

    let d_query_at = padded(query_rows(params.d_query, sequence, head, KEY_WIDTH), params.padded_queries);
  # for chunk in key_chunks
    {{ end("gradient" ~ chunk) }}
    {{ store_chunk("d_query", "d_query_at", chunk, "gradient" ~ chunk, "vec4f(params.scale)") }}
  # endfor
# endif
}
