// The second pass of attention's backward. Here a team owns keys and walks over the queries of
// every head that shares them, so no two threads add to one gradient, and no atomics are needed.
//
//     d_value = dropout(w)ᵀ · d_output
//     d_key   = d_scoresᵀ · query · scale
//
// `d_key_in` and `d_value_in` name the bindings that hold the gradients. They may be the same, and
// one may be missing.
# include "lib/attention.wgsl"

{{ define_dots("key", "query", "KEY_WIDTH") }}
# if d_key_in
{{ define_dots("value", "d_output", "VALUE_WIDTH") }}
# endif

// The keys of the tile at `top` are hidden from all queries before this one.
fn query_start(sequence: Sequence, top: u32) -> u32 {
    let start = {{ "u32(max(i32(top) - diagonal(sequence), 0))" if causal else "0u" }};
    return select(sequence.queries, start, top < sequence.keys);
}

fn run(group: u32, thread: u32) {
    join_team(thread);
    let sequence = sequence_of(group, params.kv_heads);
    let top = top_of(group, params.kv_heads);
    let kv_head = head_of(group, params.kv_heads);
    let key_at = key_rows(params.key, sequence, kv_head, KEY_WIDTH);
    let value_at = key_rows(params.value, sequence, kv_head, VALUE_WIDTH);
    let keys = quad_from(top + sum_row(0u));
# for chunk in key_chunks if d_key_in
    {{ begin("key_gradient" ~ chunk) }}
# endfor
# for chunk in value_chunks if d_value_in
    {{ begin("value_gradient" ~ chunk) }}
# endfor

    let sharers = params.heads / params.kv_heads;
    for (var sharer = 0u; sharer < sharers; sharer++) {
        let head = kv_head * sharers + sharer;
        let query_at = query_rows(params.query, sequence, head, KEY_WIDTH);
        let d_output_at = query_rows(params.d_output, sequence, head, VALUE_WIDTH);

        for (var side = query_start(sequence, top); side < sequence.queries; side += COLUMNS) {
            var weights = key_dot_query(key_at, top, query_at, side);
            var applied = Sums();
# for block in range(column_blocks)
            let queries{{ block }} = others(side, {{ 4 * block }}u);
            // Peaks, inverses and deltas, each with one component a query.
            let saved{{ block }} = transpose(mat4x4f(
  # for i in range(4)
                load_stats(stats_of(sequence, head), queries{{ block }}[{{ i }}], 0u),
  # endfor
            ));
  # for i in range(4 * block, 4 * block + 4)
            {
                let asked = vec4u(keys[{{ i % 4 }}]);
                let scores = score(sequence, head, queries{{ block }}, asked, weights[{{ i }}]);
                weights[{{ i }}] = weigh(scores, saved{{ block }}[0]) * saved{{ block }}[1];
                applied[{{ i }}] = weights[{{ i }}] * kept(sequence, head, queries{{ block }}, asked);
            }
  # endfor
# endfor

# for chunk in value_chunks if d_value_in
            {{ mix("value_gradient" ~ chunk, "applied", "d_output", chunk) }}
# endfor
# if d_key_in
            var d_scores = value_dot_d_output(value_at, top, d_output_at, side);
  # for i in range(quads)
            d_scores[{{ i }}] = applied[{{ i }}] * d_scores[{{ i }}] - weights[{{ i }}] * saved{{ i // 4 }}[2];
  # endfor
  # for chunk in key_chunks
            {{ mix("key_gradient" ~ chunk, "d_scores", "query", chunk) }}
  # endfor
# endif
        }
    }

    let d_key_at = padded(key_rows(params.d_key, sequence, kv_head, KEY_WIDTH), params.padded_keys);
# for chunk in key_chunks if d_key_in
    {{ end("key_gradient" ~ chunk) }}
    {{ store_chunk(d_key_in, "d_key_at", chunk, "key_gradient" ~ chunk, "vec4f(params.scale)") }}
# endfor
    let d_value_at = padded(key_rows(params.d_value, sequence, kv_head, VALUE_WIDTH), params.padded_keys);
# for chunk in value_chunks if d_value_in
    {{ end("value_gradient" ~ chunk) }}
    {{ store_chunk(d_value_in, "d_value_at", chunk, "value_gradient" ~ chunk, "vec4f(1.0)") }}
# endfor
}
