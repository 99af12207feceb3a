// Decides, in one workgroup, what the update does with the gradients: how far it scales them, or
// that it skips them. `Control` in `src/ops/control.rs` explains the fields.
# include "lib/lanes.wgsl"

struct Control { {{ control_fields }} }

fn run(group: u32, thread: u32) {
    var own = vec4f();
    for (var part = 4u * thread; part < params.parts; part += 4u * THREADS) {
        own += load_squares(dense(0u, 1u, params.parts), 0u, part);
    }
    let total = sum4(sum_lanes(own, thread));
    if thread != 0u {
        return;
    }

    var state = control[0];
    state.attempts += 1u;
    state.skip = u32(!is_finite(total) || state.failed_at != 0u);
    if state.skip == 0u {
        let norm = sqrt(total) / state.loss_scale;
        state.gradient_factor = select(1.0, min(params.clip / (norm + 1e-6), 1.0), params.clip > 0.0) / state.loss_scale;
        state.first_correction += params.first_rate * (1.0 - state.first_correction);
        state.second_correction += params.second_rate * (1.0 - state.second_correction);
        state.calm_steps += 1u;
        if state.calm_steps % params.growth_interval == 0u {
            state.loss_scale = min(2.0 * state.loss_scale, params.largest_loss_scale);
        }
    } else if state.loss_scale > 1.0 {
        state.loss_scale *= 0.5;
        state.calm_steps = 0u;
    } else if state.failed_at == 0u {
        state.failed_at = state.attempts;
    }
    control[0] = state;
}
