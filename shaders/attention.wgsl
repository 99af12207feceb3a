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
        var tile = query_dot_key(query_at, top, key_at, side);
        var own_peaks = vec4f(LOWEST);
# for i in range(quads)
        tile[{{ i }}] = score(sequence, head, vec4u(queries[{{ i % 4 }}]), others(side, {{ i }}u), tile[{{ i }}]);
        own_peaks[{{ i % 4 }}] = max(own_peaks[{{ i % 4 }}], max4(tile[{{ i }}]));
# endfor
        let new_peaks = max(peaks, max_lanes(own_peaks, thread));
        let fade = decay(peaks - new_peaks);
        peaks = new_peaks;
        totals *= fade;
# for i in range(quads)
        tile[{{ i }}] = weigh(tile[{{ i }}], vec4f(peaks[{{ i % 4 }}]));
        totals[{{ i % 4 }}] += sum4(tile[{{ i }}]);
        tile[{{ i }}] *= kept(sequence, head, vec4u(queries[{{ i % 4 }}]), others(side, {{ i }}u));
# endfor

# for chunk in value_chunks
        {
            {{ begin("added") }}
            {{ mix("added", "tile", "value", chunk) }}
            {{ end("added") }}
  # for i in range(quads)
            mixed{{ chunk }}[{{ i }}] = mixed{{ chunk }}[{{ i }}] * fade[{{ i % 4 }}] + added[{{ i }}];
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
