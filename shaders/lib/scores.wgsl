// From raw products to attention scores, for the fused and the unfused kernels alike.
//
//   mask  [sequences, heads, queries, keys]  0 hides a key
//   bias  [sequences, heads, queries, keys]  added to the scaled product
//
// A hidden key's score is LOWEST, and `weigh` gives it a weight of exactly 0.

struct Sequence {
    index: u32,
    first_query: u32,
    queries: u32,
    first_key: u32,
    keys: u32,
}

# if causal
// The last key that a query may see is its own position plus this.
fn diagonal(sequence: Sequence) -> i32 {
    return {{ "i32(sequence.keys) - i32(sequence.queries)" if causal == "bottom_right" else "0" }};
}
# endif

// `strides` is (start, sequence, head, row), and 0 where the array broadcasts.
fn score_indices(strides: vec4u, sequence: Sequence, head: u32, queries: vec4u, keys: vec4u) -> vec4u {
    return strides.x + sequence.index * strides.y + head * strides.z + queries * strides.w + keys;
}

fn score(sequence: Sequence, head: u32, queries: vec4u, keys: vec4u, products: vec4f) -> vec4f {
    var scores = products * params.scale;
    var visible = (queries < vec4u(sequence.queries)) & (keys < vec4u(sequence.keys));
# if causal
    visible &= vec4i(keys) <= vec4i(queries) + diagonal(sequence);
# endif
# if mask
    let mask_at = score_indices(params.mask, sequence, head, queries, keys);
  # for i in "xyzw"
    if visible.{{ i }} { visible.{{ i }} = (mask[mask_at.{{ i }}] << 1u) != 0u; }
  # endfor
# endif
# if bias
    let bias_at = score_indices(params.bias, sequence, head, queries, keys);
  # for i in "xyzw"
    if visible.{{ i }} { scores.{{ i }} += bias[bias_at.{{ i }}]; }
  # endfor
# endif
    return select(vec4f(LOWEST), scores, visible);
}

// exp(scores - peaks)
fn weigh(scores: vec4f, peaks: vec4f) -> vec4f {
    return select(decay(scores - peaks), vec4f(), scores <= vec4f(LOWEST));
}

// 1 / totals, and 0 for a query that sees no key.
fn invert(totals: vec4f) -> vec4f {
    return select(1.0 / totals, vec4f(), totals == vec4f());
}
