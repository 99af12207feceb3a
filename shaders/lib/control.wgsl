// What an update does with the gradients: how far it scales them, or that it skips them. `Control` in
// `src/engine/graph/control.rs` explains the fields. Every workgroup decides for itself, from the same numbers,
// which is quicker than waiting for a dispatch that does.
//
//   squares  [parts]  the gradients' sum of squares
//   before            the control as the last update left it
# include "lib/lanes.wgsl"

fn decide(thread: u32) -> Control {
    var own = vec4f();
    for (var part = 4u * thread; part < params.parts; part += 4u * THREADS) {
        own += load_squares(dense(0u, 1u, params.parts), 0u, part);
    }
    let total = sum4(sum_lanes(own, thread));

    var state = {{ before.array }}[0];
    let skips = !is_finite(total) || state.failed_at != 0u;
    state.attempts += 1u;
    state.skips = (state.skips << 1u) | u32(skips);
    if !skips {
        let norm = sqrt(total) / state.loss_scale;
        state.gradient_factor = select(1.0, min(params.clip / (norm + 1e-6), 1.0), params.clip > 0.0) / state.loss_scale;
        state.first_correction += params.first_rate * (1.0 - state.first_correction);
        state.second_correction += params.second_rate * (1.0 - state.second_correction);
        state.calm_steps += 1u;
        if state.calm_steps % params.growth_interval == 0u || state.calm_steps == state.attempts {
            state.loss_scale = min(2.0 * state.loss_scale, params.largest_loss_scale);
        }
    } else if state.loss_scale > 1.0 {
        state.loss_scale *= 0.5;
        state.calm_steps = 0u;
    } else if state.failed_at == 0u {
        state.failed_at = state.attempts;
    }
    return state;
}
