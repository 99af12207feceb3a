// d_products = scale · weights ∘ (d_weights - weights · d_weights), all [rows, columns].
# include "lib/rows.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);

    var own = vec4f();
    {{ each_quad }} {
        own += load_weights(at, row, column) * load_d_weights(at, row, column);
    }
    let delta = row_sum(own, thread);

    {{ each_quad }} {
        let centred = load_d_weights(at, row, column) - delta;
        store_d_products(at, row, column, params.scale * load_weights(at, row, column) * centred);
    }
}
