// The pass of attention's backward that gives the bias's gradient. A workgroup owns a tile of `d_bias`,
// and adds up the tiles of d_scores that share it, in order: those of every `shares`-th sequence and
// every `bias_heads`-th head.
//
//   d_bias  [shares, bias_heads, bias_rows, bias_columns]
//
// For a `relative` bias, all tiles along a diagonal of the scores have the same distances, and share
// one too. Then `d_bias` has ROWS rows, and its element (r, c) is for the distance c - r - behind.
// `diagonal_sums` makes the table's gradient of that.
# set prefetches = false
# include "lib/attention.wgsl"

fn run(group: u32, thread: u32) {
    let row_tiles = (params.bias_rows + ROWS - 1u) / ROWS;
    let left = group % params.tiles * COLUMNS;
    let first_top = group / params.tiles % row_tiles * ROWS;
    let block = group / params.tiles / row_tiles;
    let share = block / params.bias_heads;
    let first_head = block % params.bias_heads;

    var total = Sums();
    {{ declare_next() }}
    for (var index = share; index < params.sequences; index += params.shares) {
        let sequence = sequence_at(index);
        for (var head = first_head; head < params.heads; head += params.bias_heads) {
            let query_at = query_rows(params.query, sequence, head, params.key_width);
            let key_at = key_rows(params.key, sequence, shared_head(head), params.key_width);
            let value_at = key_rows(params.value, sequence, shared_head(head), params.value_width);
            let d_output_at = query_rows(params.d_output, sequence, head, params.value_width);
            for (var top = first_top; top < {{ "sequence.queries" if relative else "first_top + ROWS" }}; top += ROWS) {
                // Places before the first key wrap around, and so lie outside like those past the last.
                let side = left{{ " + top + u32(diagonal(sequence)) - params.behind" if relative }};
                let is_seen = max(i32(side), i32(seen_start(sequence, top))) < min(i32(side + COLUMNS), i32(seen_end(sequence, top)));
                // naga refuses cooperative matrices under an `if`, but not in a loop.
                for (var is_due = is_seen; is_due; is_due = false) {
                    let queries = quad_from(top + sum_row(thread, 0u));
                    {{ dots("scores", query, key) }}
# for i in range(quads)
                    scores[{{ i }}] = score(sequence, head, vec4u(queries[{{ i % 4 }}]), others(thread, side, {{ i }}u), scores[{{ i }}]);
# endfor
                    {{ dots("d_weights", d_output, value) }}
# for i in range(quads)
                    {
                        let stats = load_stats(stats_of(sequence, head), queries[{{ i % 4 }}], 0u);
                        let mask = kept(sequence, head, vec4u(queries[{{ i % 4 }}]), others(thread, side, {{ i }}u));
                        total[{{ i }}] += decay(scores[{{ i }}] - stats.x) * stats.y * (d_weights[{{ i }}] * mask - stats.z);
                    }
# endfor
                }
            }
        }
    }

    let start = params.d_bias.x + share * params.d_bias.y + first_head * params.d_bias.z;
    let at = Matrix(start, params.d_bias.w, params.bias_rows, params.bias_columns);
# for i in range(quads)
    {
        let row = first_top + sum_row(thread, {{ i }}u);
        let column = left + sum_column(thread, {{ i }}u);
        if params.accumulates != 0u {
            total[{{ i }}] += load_d_bias(at, row, column);
        }
        store_d_bias(at, row, column, total[{{ i }}]);
    }
# endfor
}
