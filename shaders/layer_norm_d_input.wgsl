// With n the normalised row and g = d_y ∘ gain:
//
//     d_x = addend + (g - mean(g) - n · mean(g ∘ n)) / √(variance + ε)
//
// Unless it is `centred`, there is no mean(g). With `dropout`, it applies the mask of the op that
// made x: on a copy if `dropped` is bound, or else on d_x itself.
# include "lib/rows.wgsl"
# if dropout
  # include "lib/random.wgsl"
# endif

fn gained(at: Matrix, row: u32, column: u32) -> vec4f {
    return load_d_y(at, row, column){{ " * load_gain(at, 0u, column)" if gain }};
}

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);
    let saved = load_stats(dense(0u, params.rows, 2u), row, 0u);

    var sums = vec4f();
    {{ each_quad }} {
        let g = gained(at, row, column);
        sums += vec4f(sum4(g), dot(g, (load_x(at, row, column) - saved.x) * saved.y), 0.0, 0.0);
    }
    let means = sum_lanes(sums, thread) / f32(params.columns);

    {{ each_quad }} {
        let normalised = (load_x(at, row, column) - saved.x) * saved.y;
        var value = (gained(at, row, column){{ " - means.x" if centred }} - normalised * means.y) * saved.y;
# if addend
        value += load_addend(at, row, column);
# endif
# if dropped
        store_d_x(at, row, column, value);
# endif
# if dropout
        value *= dropout_factors(0u, vec4u(row), quad_from(column));
# endif
        store_{{ "dropped" if dropped else "d_x" }}(at, row, column, value);
    }
}
