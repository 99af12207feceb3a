// The gradient of a relative bias: for each distance and head, the sum of the terms at that distance.
//
//   terms  [blocks, heads, rows, columns]
//   sums   [2 · radius + 1, heads], whose first and last rows also take all greater distances
//
// Row r stands at column r + diagonal. With a `table`, that has each block's own, from `params.diagonal` on.
// A workgroup takes one row of `sums`, for four heads.
# include "lib/lanes.wgsl"

fn run(group: u32, thread: u32) {
    let across = (params.heads + 3u) / 4u;
    let first_head = group % across * 4u;
    let radius = i32(params.radius);
    let distance = i32(group / across) - radius;
    let heads = min(quad_from(first_head), vec4u(params.heads - 1u));
    // How many terms of a row may be its own.
    let is_outermost = abs(distance) == radius;
    let width = select(1u, params.columns, is_outermost);

    var own = vec4f();
    for (var index = thread; index < params.blocks * params.rows * width; index += THREADS) {
        let block = index / width / params.rows;
        let row = index / width % params.rows;
        let position = i32(row + {{ "table[params.diagonal + block]" if table else "params.diagonal" }});
        let column = select(u32(position + distance), index % width, is_outermost);
        if column < params.columns && clamp(i32(column) - position, -radius, radius) == distance {
            let at = ((block * params.heads + heads) * params.rows + row) * params.columns + column;
            own += vec4f({{ terms.array }}[at.x], {{ terms.array }}[at.y], {{ terms.array }}[at.z], {{ terms.array }}[at.w]);
        }
    }
    let total = sum_lanes(own, thread);
    if thread == 0u {
        store_sums(Matrix(params.start, params.stride, 2u * params.radius + 1u, params.heads), group / across, first_head, total);
    }
}
