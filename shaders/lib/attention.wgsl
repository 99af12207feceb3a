// What the passes of fused attention share.
//
//   query, d_query    [sequences, heads, queries, key width]
//   key, d_key        [sequences, key/value heads, keys, key width]
//   value, d_value    [sequences, key/value heads, keys, value width]
//   output, d_output  [sequences, heads, queries, value width]
//   stats             [all queries, heads] of (largest score, 1 / sum of exponentials, output · d_output)
//
// A workgroup owns ROWS rows of one head of one sequence, and the other side streams past them,
// COLUMNS rows a turn. A thread holds one or two 4 × 4 blocks of each tile, on the same rows. A tile
// past its sequence's end takes no turn, but does not return early: naga refuses cooperative
// matrices after a return.
# include "lib/tile.wgsl"
# include "lib/lanes.wgsl"
# include "lib/scores.wgsl"
# include "lib/streaming.wgsl"
# if dropout
  # include "lib/random.wgsl"
# endif
# set key_chunks = range(key_chunk_count)
# set value_chunks = range(value_chunk_count)

fn sequence_at(index: u32) -> Sequence {
    let span = params.spans[index];
    return Sequence(params.first_sequence + index, span.x, span.y, span.z, span.w);
}

// Groups count `heads` fastest, then tiles, then sequences.
fn sequence_of(group: u32, heads: u32) -> Sequence {
    return sequence_at(group / heads / params.tiles);
}

fn top_of(group: u32, heads: u32) -> u32 {
    return group / heads % params.tiles * ROWS;
}

// Under a causal mask the last queries have the most work, so they start first.
fn top_query_of(group: u32) -> u32 {
    return (params.tiles - 1u) * ROWS - top_of(group, params.heads);
}

fn shared_head(head: u32) -> u32 {
    return head / (params.heads / params.kv_heads);
}

// `strides` is (start, sequence, head, row). Packed sequences are found by their first row.
# for side, length in [["query", "queries"], ["key", "keys"]]
fn {{ side }}_rows(strides: vec4u, sequence: Sequence, head: u32, width: u32) -> Matrix {
    let start = select(sequence.index * strides.y, sequence.first_{{ side }} * strides.w, params.packed != 0u);
    return Matrix(strides.x + start + head * strides.z, strides.w, sequence.{{ length }}, width);
}
# endfor

// Results also cover a sequence's padding, with zeros.
fn padded(rows: Matrix, padded_rows: u32) -> Matrix {
    return Matrix(rows.start, rows.stride, max(rows.rows, padded_rows), rows.columns);
}

fn stats_of(sequence: Sequence, head: u32) -> Matrix {
    return Matrix(4u * (sequence.first_query * params.heads + head), 4u * params.heads, sequence.queries, 4u);
}

// The rows of the other side that the tile at `top` may see: from `seen_start` up to `seen_end`.
# set own_rows, other_rows, sign = ["keys", "queries", "-"] if owns_keys else ["queries", "keys", "+"]
fn seen_start(sequence: Sequence, top: u32) -> u32 {
# set is_masked = causal and owns_keys
# if is_masked or window
    return u32(max(i32(top) {{ sign }} diagonal(sequence){{ " - i32(params.reach)" if not is_masked }}, 0));
# else
    return 0u;
# endif
}

fn seen_end(sequence: Sequence, top: u32) -> u32 {
    let rows = select(0u, sequence.{{ other_rows }}, top < sequence.{{ own_rows }});
# set is_masked = causal and not owns_keys
# if is_masked or window
    return min(rows, u32(max(i32(top + ROWS) {{ sign }} diagonal(sequence){{ " + i32(params.reach)" if not is_masked }}, 0)));
# else
    return rows;
# endif
}

fn kept(sequence: Sequence, head: u32, queries: vec4u, keys: vec4u) -> vec4f {
    return {{ "dropout_factors(sequence.index * params.heads + head, queries, keys)" if dropout else "vec4f(1.0)" }};
}

// The positions on the other side that a thread's quad `i` of the tile at `side` belongs to.
fn others(thread: u32, side: u32, i: u32) -> vec4u {
    return quad_from(side + sum_column(thread, i));
}

// The first turn from `start` on that the boolean mask does not hide whole, or a place past `end`.
fn first_turn(sequence: Sequence, head: u32, thread: u32, top: u32, start: u32, end: u32) -> u32 {
    var side = start;
# if mask
    for (; side < end; side += COLUMNS) {
        if thread == 0u {
            atomicStore(&votes[0], 0u);
        }
        workgroupBarrier();
        for (var i = 0u; i < {{ quads }}u; i++) {
            let own = vec4u(top + sum_row(thread, i));
            if any(sees(sequence, head, {{ "others(thread, side, i), own" if owns_keys else "own, others(thread, side, i)" }})) {
                atomicStore(&votes[0], 1u);
                break;
            }
        }
        if workgroupUniformLoad(&votes[0]) != 0u {
            break;
        }
    }
# endif
    return side;
}

## Writes the tile's rows from the sums of each chunk, each row times its one of `factors`.
# macro store_rows(buffer, sums, chunks, factors)
  # for chunk in chunks
    # for i in range(quads)
    store_{{ buffer }}(
        {{ buffer }}_at,
        top + sum_row(thread, {{ i }}u),
        {{ chunk * columns }}u + sum_column(thread, {{ i }}u),
        {{ sums }}{{ chunk }}[{{ i }}] * {{ factors }}[{{ i % 4 }}],
    );
    # endfor
  # endfor
# endmacro
