// c = residual + dropout(activate(a · b + bias)), for each of several blocks.
//
//   a               [blocks, rows, depth], or transposed
//   b               [blocks, depth, columns], or transposed
//   c, residual     [blocks, rows, columns]
//   pre_activation  [blocks, rows, columns]  what `activate` was given, for the backward
//   slope_at        [blocks, rows, columns]  in the backward: multiply by `slope` here, for `activate`
//   bias            [columns]
//   row_sums        [rows]  the sums of a over its depth, which is a bias's gradient
//
// With `accumulate`, c and row_sums are added to. But with several slices, each takes a part of the
// depth and has a block of c and row_sums to itself, which `sum_slices` adds up.
# include "lib/tile.wgsl"
# include "lib/activation.wgsl"
# if dropout
  # include "lib/random.wgsl"
# endif
# set left = "left_t" if transpose_a else "left"
# set right = "right_t" if transpose_b else "right"
# set shares = rows * depth // 4 // threads

# macro fetch_a(deep)
{{ fetch(left, "a", "a_at", deep, "top") if transpose_a else fetch(left, "a", "a_at", "top", deep) }}
# endmacro

# macro fetch_b(deep)
{{ fetch(right, "b", "b_at", "side", deep) if transpose_b else fetch(right, "b", "b_at", deep, "side") }}
# endmacro

fn finish(block: u32, row: u32, column: u32, sum: vec4f) {
    let at = dense(block, params.rows, params.columns);
    var value = sum;
# if bias
    value += load_bias(dense(0u, 1u, params.columns), 0u, column);
# endif
# if pre_activation
    store_pre_activation(at, row, column, value);
# endif
# if slope_at
    value *= slope(load_slope_at(at, row, column));
# elif activation
    value = activate(value);
# endif
# if dropout
    value *= dropout_factors(block, vec4u(row), quad_from(column));
# endif
# if residual
    value += load_residual(at, row, column);
# endif
# if accumulate
    if params.slices == 1u {
        value += load_c(at, row, column);
    }
# endif
    store_c(at, row, column, value);
}

# if row_sums
var<workgroup> shared_row_sums: array<vec4f, THREADS>;

// a is transposed here, so all that a thread fetches of it belongs to the same four rows.
fn finish_row_sums(block: u32, top: u32, own: vec4f) {
    shared_row_sums[member] = own;
    workgroupBarrier();
    if member < ROWS / 4u {
        let at = dense(block, 1u, params.rows);
        var total = select(vec4f(), load_row_sums(at, 0u, top + 4u * member), params.slices == 1u);
  # for other in range(0, threads, rows // 4)
        total += shared_row_sums[member + {{ other }}u];
  # endfor
        store_row_sums(at, 0u, top + 4u * member, total);
    }
}
# endif

fn run(group: u32, thread: u32) {
    join_team(thread);
    let across = (params.columns + COLUMNS - 1u) / COLUMNS;
    let down = (params.rows + ROWS - 1u) / ROWS;
    let side = group % across * COLUMNS;
    let top = group / across % down * ROWS;
    let c_block = group / across / down;
    let block = c_block / params.slices;
    let first = c_block % params.slices * params.slice_depth;
    let last = min(first + params.slice_depth, params.depth);

    let a_at = dense(block, {{ "params.depth, params.rows" if transpose_a else "params.rows, params.depth" }});
    let b_at = dense(block, {{ "params.columns, params.depth" if transpose_b else "params.depth, params.columns" }});

    {{ begin("sums") }}
    var own_row_sums = vec4f();
    var next_a = {{ fetch_a("first") }};
    var next_b = {{ fetch_b("first") }};
    for (var deep = first; deep < last; deep += DEPTH) {
        workgroupBarrier();
        {{ stash(left, "next_a") }}
        {{ stash(right, "next_b") }}
        workgroupBarrier();
# for i in range(shares) if row_sums
        own_row_sums += next_a[{{ i }}];
# endfor
        // The next tiles travel while these are multiplied.
        next_a = {{ fetch_a("deep + DEPTH") }};
        next_b = {{ fetch_b("deep + DEPTH") }};
        {{ multiply("sums", left, right) }}
    }
    {{ end("sums") }}

# for i in range(quads)
    finish(c_block, top + sum_row({{ i }}u), side + sum_column({{ i }}u), sums[{{ i }}]);
# endfor
# if row_sums
    if side == 0u {
        finish_row_sums(c_block, top, own_row_sums);
    }
# endif
}
