// output = dropout(softmax(query · keyᵀ · scale + bias)) · value, without storing the weights.
//
// The softmax is online: each query keeps its largest score so far, and what was summed under an
// earlier peak fades by exp(old peak - new peak).
# include "lib/attention.wgsl"

fn run(group: u32, thread: u32) {
    let sequence = sequence_of(group, params.heads);
    let top = top_query_of(group);
    let head = group % params.heads;
    let query_at = query_rows(params.query, sequence, head, params.key_width);
    let key_at = key_rows(params.key, sequence, shared_head(head), params.key_width);
    let value_at = key_rows(params.value, sequence, shared_head(head), params.value_width);
    let queries = quad_from(top + sum_row(thread, 0u));
    let end = seen_end(sequence, top);
    {{ make_resident(query) }}

    // One component for each of this thread's queries. The totals cover only its own keys.
    var peaks = vec4f(LOWEST_PEAK);
    var totals = vec4f();
# for chunk in value_chunks
    var mixed{{ chunk }} = Sums();
# endfor

    {{ declare_next() }}
    var side = first_turn(sequence, head, thread, top, seen_start(sequence, top), end);
    {{ fetch_for_dots(key) if prefetches }}
    while side < end {
        let following = first_turn(sequence, head, thread, top, side + COLUMNS, end);
        {{ dots("tile", query, key, fetch_for_mix(value)) }}
        var own_peaks = peaks;
# for i in range(quads)
        tile[{{ i }}] = score(sequence, head, vec4u(queries[{{ i % 4 }}]), others(thread, side, {{ i }}u), tile[{{ i }}]);
        own_peaks[{{ i % 4 }}] = max(own_peaks[{{ i % 4 }}], max4(tile[{{ i }}]));
# endfor
        let new_peaks = max_lanes(own_peaks, thread);
        let fade = decay(peaks - new_peaks);
        peaks = new_peaks;
        totals *= fade;
# for i in range(quads)
        tile[{{ i }}] = decay(tile[{{ i }}] - peaks[{{ i % 4 }}]);
        totals[{{ i % 4 }}] += sum4(tile[{{ i }}]);
        tile[{{ i }}] *= kept(sequence, head, vec4u(queries[{{ i % 4 }}]), others(thread, side, {{ i }}u));
# endfor

## Fragments are a second set of sums, so only one chunk at a time has them.
# for chunks in value_chunks | batch(1 if fragment else value_chunk_count)
  # for chunk in chunks
    # for i in range(quads)
        mixed{{ chunk }}[{{ i }}] *= fade[{{ i % 4 }}];
    # endfor
        {{ begin("mixed" ~ chunk) }}
  # endfor
  # set then = fetch_for_dots(key, "following") if loop.last else fetch_for_mix(value, "0u", loop.index)
        {{ mix("mixed", "tile", value, chunks, then) }}
  # for chunk in chunks
        {{ end("mixed" ~ chunk) }}
  # endfor
# endfor
        side = following;
    }

    let inverses = invert(sum_lanes(totals, thread));
    let output_at = padded(query_rows(params.output, sequence, head, params.value_width), params.padded_queries);
    {{ store_rows("output", "mixed", value_chunks, "inverses") }}
    if thread % LANES == 0u {
# for i in range(4)
        store_stats(stats_of(sequence, head), queries[{{ i }}], 0u, vec4f(peaks[{{ i }}], inverses[{{ i }}], 0.0, 0.0));
# endfor
    }
}
