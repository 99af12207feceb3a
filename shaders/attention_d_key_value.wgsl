// The second pass of attention's backward. Here a workgroup owns keys, and the queries of every head
// that shares them stream past, so no two threads add to one gradient, and no atomics are needed.
//
//     d_value = dropout(w)ᵀ · d_output       (when `d_value` is bound)
//     d_key   = d_scoresᵀ · query · scale    (when `d_key` is bound)
# include "lib/attention.wgsl"
# set next_turn = fetch_for_dots(query, "following")

// Peaks, inverses and deltas, each with one component a query.
fn saved_for(sequence: Sequence, head: u32, queries: vec4u) -> mat4x4f {
    return transpose(mat4x4f(
# for i in range(4)
        load_stats(stats_of(sequence, head), queries[{{ i }}], 0u),
# endfor
    ));
}

fn run(group: u32, thread: u32) {
    let sequence = sequence_of(group, params.kv_heads);
    let top = top_of(group, params.kv_heads);
    let kv_head = group % params.kv_heads;
    let key_at = key_rows(params.key, sequence, kv_head, params.key_width);
    let value_at = key_rows(params.value, sequence, kv_head, params.value_width);
    let keys = quad_from(top + sum_row(thread, 0u));
    let end = seen_end(sequence, top);
    {{ make_resident(key) }}
    {{ make_resident(value) if d_key }}
# for chunk in key_chunks if d_key
    var key_gradient{{ chunk }} = Sums();
    {{ begin("key_gradient" ~ chunk) }}
# endfor
# for chunk in value_chunks if d_value
    var value_gradient{{ chunk }} = Sums();
    {{ begin("value_gradient" ~ chunk) }}
# endfor

    let sharers = params.heads / params.kv_heads;
    for (var head = kv_head * sharers; head < (kv_head + 1u) * sharers; head++) {
        let query_at = query_rows(params.query, sequence, head, params.key_width);
        let d_output_at = query_rows(params.d_output, sequence, head, params.value_width);
        {{ declare_next() }}
        var side = first_turn(sequence, head, thread, top, seen_start(sequence, top), end);
        {{ fetch_for_dots(query) if prefetches }}
        while side < end {
            let following = first_turn(sequence, head, thread, top, side + COLUMNS, end);
            {{ dots("weights", key, query, fetch_for_dots(d_output) if d_key else fetch_for_mix(d_output)) }}
# for i in range(quads)
            weights[{{ i }}] = score(sequence, head, others(thread, side, {{ i }}u), vec4u(keys[{{ i % 4 }}]), weights[{{ i }}]);
# endfor
# if d_key
            {{ dots("d_scores", value, d_output, fetch_for_mix(d_output if d_value else query)) }}
# endif
# for block in range(column_blocks)
            {
                let queries = others(thread, side, {{ 4 * block }}u);
                let saved = saved_for(sequence, head, queries);
  # for i in range(4 * block, 4 * block + 4)
                {
                    let undropped = decay(weights[{{ i }}] - saved[0]) * saved[1];
                    weights[{{ i }}] = undropped * kept(sequence, head, queries, vec4u(keys[{{ i % 4 }}]));
    # if d_key
                    d_scores[{{ i }}] = weights[{{ i }}] * d_scores[{{ i }}] - undropped * saved[2];
    # endif
                }
  # endfor
            }
# endfor
# if d_value
            {{ mix("value_gradient", "weights", d_output, value_chunks, fetch_for_mix(query) if d_key else next_turn) }}
# endif
# if d_key
            {{ mix("key_gradient", "d_scores", query, key_chunks, next_turn) }}
# endif
            side = following;
        }
    }

# if d_key
  # for chunk in key_chunks
    {{ end("key_gradient" ~ chunk) }}
  # endfor
    let d_key_at = padded(key_rows(params.d_key, sequence, kv_head, params.key_width), params.padded_keys);
    {{ store_rows("d_key", "key_gradient", key_chunks, "vec4f(params.scale)") }}
# endif
# if d_value
  # for chunk in value_chunks
    {{ end("value_gradient" ~ chunk) }}
  # endfor
    let d_value_at = padded(key_rows(params.d_value, sequence, kv_head, params.value_width), params.padded_keys);
    {{ store_rows("d_value", "value_gradient", value_chunks, "vec4f(1.0)") }}
# endif
}
