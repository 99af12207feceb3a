// The first pass of attention's backward. With the weights w recomputed from `stats`:
//
//     delta    = output · d_output                 (when `output` is bound; kept in `stats`)
//     d_scores = w ∘ (dropout(d_output · valueᵀ) - delta)
//     d_query  = d_scores · key · scale            (when `d_query` is bound)
# include "lib/attention.wgsl"

fn run(group: u32, thread: u32) {
    let sequence = sequence_of(group, params.heads);
    let top = top_query_of(group);
    let head = group % params.heads;
    let d_output_at = query_rows(params.d_output, sequence, head, params.value_width);
    let queries = quad_from(top + sum_row(thread, 0u));

# if output
    let output_at = query_rows(params.output, sequence, head, params.value_width);
    var deltas = vec4f();
    for (var column = sum_column(thread, 0u); column < params.value_width; column += 4u * LANES) {
  # for i in range(4)
        deltas[{{ i }}] += dot(load_output(output_at, queries[{{ i }}], column), load_d_output(d_output_at, queries[{{ i }}], column));
  # endfor
    }
    deltas = sum_lanes(deltas, thread);
# endif
    // In workgroup memory, the stats take no registers between their uses.
    let first_row = sum_row(thread, 0u);
    if thread % LANES == 0u {
# for i in range(4)
        {
            var stats = load_stats(stats_of(sequence, head), queries[{{ i }}], 0u);
  # if output
            stats.z = deltas[{{ i }}];
            store_stats(stats_of(sequence, head), queries[{{ i }}], 0u, stats);
  # endif
            row_stats[first_row + {{ i }}u] = stats;
        }
# endfor
    }

# if d_query
    let query_at = query_rows(params.query, sequence, head, params.key_width);
    let key_at = key_rows(params.key, sequence, shared_head(head), params.key_width);
    let value_at = key_rows(params.value, sequence, shared_head(head), params.value_width);
    let end = seen_end(sequence, top);
    {{ make_resident(query) }}
    {{ make_resident(d_output) }}
  # for chunk in key_chunks
    var gradient{{ chunk }} = Sums();
    {{ begin("gradient" ~ chunk) }}
  # endfor

    {{ declare_next() }}
    var side = first_turn(sequence, head, thread, top, seen_start(sequence, top), end);
    {{ fetch_for_dots(key) if prefetches }}
    while side < end {
        let following = first_turn(sequence, head, thread, top, side + COLUMNS, end);
        {{ dots("scores", query, key, fetch_for_dots(value)) }}
  # for i in range(quads)
        scores[{{ i }}] = score(sequence, head, vec4u(queries[{{ i % 4 }}]), others(thread, side, {{ i }}u), scores[{{ i }}]);
  # endfor
        {{ dots("d_scores", d_output, value, fetch_for_mix(key)) }}
  # for i in range(quads)
        {
            let stats = row_stats[first_row + {{ i % 4 }}u];
            let mask = kept(sequence, head, vec4u(queries[{{ i % 4 }}]), others(thread, side, {{ i }}u));
            d_scores[{{ i }}] = decay(scores[{{ i }}] - stats.x) * stats.y * (d_scores[{{ i }}] * mask - stats.z);
        }
  # endfor
        {{ mix("gradient", "d_scores", key, key_chunks, fetch_for_dots(key, "following")) }}
        side = following;
    }

  # for chunk in key_chunks
    {{ end("gradient" ~ chunk) }}
  # endfor
    let d_query_at = padded(query_rows(params.d_query, sequence, head, params.key_width), params.padded_queries);
    {{ store_rows("d_query", "gradient", key_chunks, "vec4f(params.scale)") }}
# endif
}
