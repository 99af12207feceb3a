// A loss in which each output has a target of its own, and the gradient of its mean. The kernel
// defines `term(x, wanted, weight) -> Term` for a quad.
//
//   logits, d_logits  [rows, columns]
//   totals            [rows] of (loss, hits), added to at every step. A row hits if no output misses
//   table             the targets, [rows, columns], and perhaps a weight for each column
# include "lib/rows.wgsl"

struct Term {
    loss: vec4f,
    slope: vec4f,
    is_miss: vec4<bool>,
}

fn quad_of_table(start: u32, column: u32) -> vec4f {
    let at = start + min(quad_from(column), vec4u(params.columns - 1u));
    return bitcast<vec4f>(vec4u(table[at.x], table[at.y], table[at.z], table[at.w]));
}

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);
    let wanted_at = params.wanted + min(row, params.rows - 1u) * params.columns;
    let factor = {{ control.array }}[0].loss_scale * params.share;

    // Losses, and misses.
    var sums = vec4f();
    {{ each_quad }} {
        var weight = vec4f(1.0);
        if params.weighted != 0u {
            weight = quad_of_table(params.weights, column);
        }
        let own = term(load_logits(at, row, column), quad_of_table(wanted_at, column), weight);
        store_d_logits(at, row, column, own.slope * factor);
        sums += vec4f(sum4(within(column, own.loss)), sum4(within(column, vec4f(own.is_miss))), 0.0, 0.0);
    }
    sums = sum_lanes(sums, thread);

    if thread % LANES == 0u {
        let totals_at = dense(0u, params.rows, 2u);
        let own = vec4f(sums.x / f32(params.columns), f32(sums.y == 0.0), 0.0, 0.0);
        store_totals(totals_at, row, 0u, load_totals(totals_at, row, 0u) + own);
    }
}
