// c = a · b with its epilogue, for each of several blocks.
//
//   a         [blocks, rows, depth], or transposed
//   b         [blocks, depth, columns], or transposed
//   row_sums  [rows]  the sums of a over its depth, which is a bias's gradient
//
// With several slices, each takes a part of the depth and has its own c and row_sums, and the
// epilogue is left to `sum_slices`. No bit of a result depends on the tile's size.
# include "lib/tile.wgsl"
# include "lib/epilogue.wgsl"
# set left = "left_t" if transpose_a else "left"
# set right = "right_t" if transpose_b else "right"

# macro fetch_slabs(deep)
    let next_a = {{ fetch(left, a, deep, "top") if transpose_a else fetch(left, a, "top", deep) }};
    let next_b = {{ fetch(right, b, "side", deep) if transpose_b else fetch(right, b, deep, "side") }};
# endmacro

# macro stash_slabs(deep)
    {{ stash(left, a, deep, "top", "next_a") if transpose_a else stash(left, a, "top", deep, "next_a") }}
    {{ stash(right, b, "side", deep, "next_b") if transpose_b else stash(right, b, deep, "side", "next_b") }}
# endmacro

# if row_sums
// a is transposed here. Four threads share a quad of its rows, and take the depth in turn.
fn add_row_sums(thread: u32, own: vec4f) -> vec4f {
    var sums = own;
    for (var deep = thread / (ROWS / 4u); deep < DEPTH; deep += 4u) {
        sums += left_t_quad(deep, thread % (ROWS / 4u) * 4u);
    }
    return sums;
}

fn finish_row_sums(thread: u32, slice: u32, top: u32, own: vec4f) {
    if thread < ROWS {
        row_sum_parts[thread] = own;
    }
    workgroupBarrier();
    if thread < ROWS / 4u {
        let at = dense(slice, 1u, params.rows);
        var total = {{ "load_row_sums(at, 0u, top + 4u * thread)" if accumulate else "vec4f()" }};
  # for other in range(0, rows, rows // 4)
        total += row_sum_parts[thread + {{ other }}u];
  # endfor
        store_row_sums(at, 0u, top + 4u * thread, total);
    }
}
# endif

fn run(group: u32, thread: u32) {
    let across = (params.columns + COLUMNS - 1u) / COLUMNS;
    let down = (params.rows + ROWS - 1u) / ROWS;
    let side = group % across * COLUMNS;
    let top = group / across % down * ROWS;
    let c_block = group / across / down;
    let block = c_block % params.blocks;
    let first = c_block / params.blocks * params.slice_depth;
    let last = min(first + params.slice_depth, params.depth);

    let a_at = dense(block, {{ "params.depth, params.rows" if transpose_a else "params.rows, params.depth" }});
    let b_at = dense(block, {{ "params.columns, params.depth" if transpose_b else "params.depth, params.columns" }});

    var sums = Sums();
    var own_row_sums = vec4f();
    {{ begin("sums") }}
# if prefetches
    {{ fetch_slabs("first") }}
    {{ stash_slabs("first") }}
# endif
    for (var start = first; start < last; start += DEPTH) {
# if not prefetches
        {{ fetch_slabs("start") }}
        workgroupBarrier();
        {{ stash_slabs("start") }}
# endif
        workgroupBarrier();
# if row_sums
        if side == 0u && thread < ROWS {
            own_row_sums = add_row_sums(thread, own_row_sums);
        }
# endif
# if prefetches
        // The next slabs travel while these are multiplied.
        {{ fetch_slabs("start + DEPTH") }}
        {{ pin(left, "next_a") }}
        {{ pin(right, "next_b") }}
# endif
        {{ multiply("sums", left, right, "last - start") }}
# if prefetches
        if start + DEPTH >= last {
            break;
        }
        workgroupBarrier();
        {{ stash_slabs("start + DEPTH") }}
# endif
    }
    {{ end("sums") }}

# for i in range(quads)
    finish(c_block, top + sum_row(thread, {{ i }}u), side + sum_column(thread, {{ i }}u), sums[{{ i }}]);
# endfor
# if row_sums
    if side == 0u {
        finish_row_sums(thread, c_block, top, own_row_sums);
    }
# endif
}
