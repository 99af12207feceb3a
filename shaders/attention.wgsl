// output = dropout(softmax(query · keyᵀ · scale + bias)) · value, without storing the weights.
//
// The softmax is online: each query keeps its largest score so far, and what was summed under an
// earlier peak fades by exp(old peak - new peak).
# include "lib/attention.wgsl"

{{ define_dots("query", "key", "KEY_WIDTH") }}

fn run(group: u32, thread: u32) {
    join_team(thread);
    let sequence = sequence_of(group, params.heads);
    let top = top_query_of(group);
    let head = head_of(group, params.heads);
    let query_at = query_rows(params.query, sequence, head, KEY_WIDTH);
    let key_at = key_rows(params.key, sequence, shared_head(head), KEY_WIDTH);
    let value_at = key_rows(params.value, sequence, shared_head(head), VALUE_WIDTH);
    let queries = quad_from(top + sum_row(0u));

    // One component for each of this thread's queries. The totals cover only its own keys.
    var peaks = vec4f(LOWEST);
    var totals = vec4f();
# for chunk in value_chunks
    var mixed{{ chunk }} = Sums();
# endfor

    for (var side = 0u; side < key_end(sequence, top); side += COLUMNS) {
        let keys = quad_from(side + sum_column(0u));
        var tile = query_dot_key(query_at, top, key_at, side);
# for i in range(4)
        tile[{{ i }}] = score(sequence, head, vec4u(queries[{{ i }}]), keys, tile[{{ i }}]);
# endfor
        let own_peaks = vec4f(max4(tile[0]), max4(tile[1]), max4(tile[2]), max4(tile[3]));
        let new_peaks = max(peaks, max_lanes(own_peaks, thread));
        let fade = decay(peaks - new_peaks);
        peaks = new_peaks;
        totals *= fade;
# for i in range(4)
        tile[{{ i }}] = weigh(tile[{{ i }}], vec4f(peaks[{{ i }}]));
        totals[{{ i }}] += sum4(tile[{{ i }}]);
        tile[{{ i }}] *= kept(sequence, head, vec4u(queries[{{ i }}]), keys);
# endfor

        share_weights(tile);
# for chunk in value_chunks
        {
            {{ begin("added") }}
            {{ mix("added", "value", chunk) }}
            {{ end("added") }}
  # for i in range(4)
            mixed{{ chunk }}[{{ i }}] = mixed{{ chunk }}[{{ i }}] * fade[{{ i }}] + added[{{ i }}];
  # endfor
        }
# endfor
    }

    let inverses = invert(sum_lanes(totals, thread));
    let output_at = padded(query_rows(params.output, sequence, head, VALUE_WIDTH), params.padded_queries);
# for chunk in value_chunks
    {{ store_chunk("output", "output_at", chunk, "mixed" ~ chunk, "inverses") }}
# endfor
    if thread % LANES == 0u {
# for i in range(4)
        store_stats(stats_of(sequence, head), queries[{{ i }}], 0u, vec4f(peaks[{{ i }}], inverses[{{ i }}], 0.0, 0.0));
# endfor
    }
}
