// Each example's loss, and the gradient of the batch's mean loss.
//
//   logits, d_logits  [rows, columns]
//   totals            [rows] of (loss, hits), added to at every step
//   table             the labels
//
// The wanted distribution is 1 - smoothing on the label, plus smoothing spread over all classes.
# include "lib/rows.wgsl"

struct Control { {{ control_fields }} }

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);
    let label = table[params.labels + min(row, params.rows - 1u)];
    let own = vec4f(load_logits(at, row, label & ~3u)[label & 3u]);

    var peaks = own;
    {{ each_quad }} {
        peaks = max(peaks, select(own, load_logits(at, row, column), quad_from(column) < vec4u(params.columns)));
    }
    let peak = max4(max_lanes(peaks, thread));

    // Exponentials, shifted logits, and the classes that would be predicted before the label.
    var sums = vec4f();
    {{ each_quad }} {
        let quad = load_logits(at, row, column);
        let ahead = (quad > own) | ((quad == own) & (quad_from(column) < vec4u(label)));
        sums += vec4f(
            sum4(within(column, decay(quad - peak))),
            sum4(within(column, quad - peak)),
            sum4(within(column, vec4f(ahead))),
            0.0,
        );
    }
    sums = sum_lanes(sums, thread);

    let spread = params.smoothing / f32(params.columns);
    let factor = control[0].loss_scale / f32(params.rows);
    {{ each_quad }} {
        let wanted = spread + (1.0 - params.smoothing) * vec4f(quad_from(column) == vec4u(label));
        store_d_logits(at, row, column, (decay(load_logits(at, row, column) - peak) / sums.x - wanted) * factor);
    }

    if thread % LANES == 0u {
        let loss = log(sums.x) - (1.0 - params.smoothing) * (own.x - peak) - spread * sums.y;
        let totals_at = dense(0u, params.rows, 2u);
        store_totals(totals_at, row, 0u, load_totals(totals_at, row, 0u) + vec4f(loss, f32(sums.z == 0.0), 0.0, 0.0));
    }
}
