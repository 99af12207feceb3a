// What the three passes of fused attention share.
//
//   query, d_query    [sequences, heads, queries, key width]
//   key, d_key        [sequences, key/value heads, keys, key width]
//   value, d_value    [sequences, key/value heads, keys, value width]
//   output, d_output  [sequences, heads, queries, value width]
//   stats             [all queries, heads] of (largest score, 1 / sum of exponentials, output · d_output)
//
// A team owns ROWS rows of one head of one sequence, and walks over the other side COLUMNS at a
// time. A thread holds one or two 4 × 4 blocks of each tile, on the same rows. For short sequences a
// workgroup has several teams, on different heads. A tile past its sequence's end walks over
// nothing, but does not return early: naga refuses cooperative matrices after a return.
# include "lib/tile.wgsl"
# include "lib/lanes.wgsl"
# include "lib/scores.wgsl"
# if dropout
  # include "lib/random.wgsl"
# endif
# set key_chunks = range((key_width + columns - 1) // columns)
# set value_chunks = range((value_width + columns - 1) // columns)

const KEY_WIDTH = {{ key_width }}u;
const VALUE_WIDTH = {{ value_width }}u;

// Groups count `heads` fastest, then tiles, then sequences.
fn sequence_of(group: u32, heads: u32) -> Sequence {
    let index = group / params.tiles / (heads / {{ teams }}u);
    let span = params.spans[index];
    return Sequence(params.first_sequence + index, span.x, span.y, span.z, span.w);
}

fn head_of(group: u32, heads: u32) -> u32 {
    return group % (heads / {{ teams }}u) * {{ teams }}u + team;
}

fn top_of(group: u32, heads: u32) -> u32 {
    return group / (heads / {{ teams }}u) % params.tiles * ROWS;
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

// The keys from here on are hidden from all queries of the tile at `top`.
fn key_end(sequence: Sequence, top: u32) -> u32 {
    let keys = select(0u, sequence.keys, top < sequence.queries);
# if causal
    return min(keys, u32(max(i32(top + ROWS) + diagonal(sequence), 0)));
# else
    return keys;
# endif
}

fn kept(sequence: Sequence, head: u32, queries: vec4u, keys: vec4u) -> vec4f {
    return {{ "dropout_factors(sequence.index * params.heads + head, queries, keys)" if dropout else "vec4f(1.0)" }};
}

## Defines `OWN_dot_OTHER`: the dot products of ROWS rows of one buffer with COLUMNS rows of another.
# macro define_dots(own, other, width)
fn {{ own }}_dot_{{ other }}(own_at: Matrix, top: u32, other_at: Matrix, side: u32) -> Sums {
    {{ begin("dots") }}
    for (var deep = 0u; deep < {{ width }}; deep += DEPTH) {
        let own = {{ fetch("left", own, "own_at", "top", "deep") }};
        let other = {{ fetch("right_t", other, "other_at", "side", "deep") }};
        workgroupBarrier();
        {{ stash("left", "own") }}
        {{ stash("right_t", "other") }}
        workgroupBarrier();
        {{ multiply("dots", "left", "right_t") }}
    }
    {{ end("dots") }}
    return dots;
}
# endmacro

// The positions on the other side that this thread's quad `i` of the tile at `side` belongs to.
fn others(side: u32, i: u32) -> vec4u {
    return quad_from(side + sum_column(i));
}

## sums += the tile `weights` · one chunk of the columns of `buffer`'s rows from `side` on. The left tile
## has room for one block of every thread, which stays there for later chunks if it is the only one.
# macro mix(sums, weights, buffer, chunk)
  # for block in range(column_blocks)
    {
        let fetched = {{ fetch("right", buffer, buffer ~ "_at", "side + " ~ block * depth ~ "u", chunk * columns ~ "u") }};
        workgroupBarrier();
    # for i in range(4) if chunk == 0 or column_blocks > 1
        put_left(sum_row({{ i }}u), sum_column(0u), {{ weights }}[{{ 4 * block + i }}]);
    # endfor
        {{ stash("right", "fetched") }}
        workgroupBarrier();
        {{ multiply(sums, "left", "right") }}
    }
  # endfor
# endmacro

## Writes one chunk of the columns of the tile's rows, each times its one of `factors`.
# macro store_chunk(buffer, matrix, chunk, sums, factors)
  # for i in range(quads)
    store_{{ buffer }}({{ matrix }}, top + sum_row({{ i }}u), {{ chunk * columns }}u + sum_column({{ i }}u), {{ sums }}[{{ i }}] * {{ factors }}[{{ i % 4 }}]);
  # endfor
# endmacro
