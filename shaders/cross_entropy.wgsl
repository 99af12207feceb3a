// Each example's loss, and the gradient of the batch's mean loss.
//
//   logits, d_logits  [rows, columns]
//   totals            [rows] of (loss, hits), added to at every step
//   table             the labels, and perhaps the classes' weights
//
// The wanted distribution is 1 - smoothing on the label, plus smoothing spread over all classes.
// Each class's share is multiplied by its weight, so the shares sum to `mass` and not to 1:
//
//   loss = -Σ wanted · log softmax        d_logits = softmax · mass - wanted
//
// The mean divides by the sum of the labels' weights. An ignored row has no loss and no gradient.
# include "lib/rows.wgsl"

const IGNORED = 0xffffffffu;

fn weights_from(column: u32) -> vec4f {
    if params.weighted == 0u {
        return vec4f(1.0);
    }
    let at = params.weights + min(quad_from(column), vec4u(params.columns - 1u));
    return bitcast<vec4f>(vec4u(table[at.x], table[at.y], table[at.z], table[at.w]));
}

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);
    let label = table[params.labels + min(row, params.rows - 1u)];
    let is_label = quad_from(label & ~3u) == vec4u(label);
    let own = vec4f(sum4(select(vec4f(), load_logits(at, row, label & ~3u), is_label)));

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
            sum4(within(column, (quad - peak) * weights_from(column))),
            sum4(within(column, vec4f(ahead))),
            0.0,
        );
    }
    sums = sum_lanes(sums, thread);

    let spread = params.smoothing / f32(params.columns);
    let factor = {{ control.array }}[0].loss_scale / params.label_weights;
    let on_label = (1.0 - params.smoothing) * weights_from(label).x;
    let mass = on_label + params.spread_mass;
    {{ each_quad }} {
        let wanted = spread * weights_from(column) + on_label * vec4f(quad_from(column) == vec4u(label));
        let gradient = (decay(load_logits(at, row, column) - peak) / sums.x * mass - wanted) * factor;
        store_d_logits(at, row, column, select(gradient, vec4f(), label == IGNORED));
    }

    if thread % LANES == 0u && label != IGNORED {
        // Without smoothing, another class's logit of -∞ must not become 0 · ∞.
        let smoothed = select(0.0, spread * sums.y, spread > 0.0);
        let loss = (log(sums.x) * mass - on_label * (own.x - peak) - smoothed) * params.share;
        let hit = sums.z == 0.0 && is_finite(sums.x);
        let totals_at = dense(0u, params.rows, 2u);
        store_totals(totals_at, row, 0u, load_totals(totals_at, row, 0u) + vec4f(loss, f32(hit), 0.0, 0.0));
    }
}
