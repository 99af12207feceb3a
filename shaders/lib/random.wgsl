// Dropout masks as a pure function of a key and a place. `src/kernels/dropout.rs` draws the same ones.

fn scramble(seed: vec4u) -> vec4u {
    var bits = (seed ^ (seed >> vec4u(16u))) * 0x7feb352du;
    bits = (bits ^ (bits >> vec4u(15u))) * 0x846ca68bu;
    return bits ^ (bits >> vec4u(16u));
}

// 0 for a dropped element, and 1 / (1 - rate) for a kept one.
fn dropout_factors(block: u32, rows: vec4u, columns: vec4u) -> vec4f {
    let row_keys = scramble(scramble(vec4u(params.dropout_key + block)) + rows);
    let bits = scramble(row_keys ^ (columns * 0x9e3779b9u));
    let least_kept = u32(ceil(params.dropout_rate * 0x1p24f)) << 8u;
    return select(vec4f(), vec4f(1.0 / (1.0 - params.dropout_rate)), bits >= vec4u(least_kept));
}
