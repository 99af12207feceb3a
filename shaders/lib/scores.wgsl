// From raw products to attention scores, for the fused and the unfused kernels alike.
//
//   mask  [sequences, heads, queries, keys]  0 hides a key
//   bias  [sequences, heads, queries, keys]  added to the scaled product
//         or [2 · radius + 1, heads]         if it is `relative`, by how far a key is after its query
//
// A hidden key's score is LOWEST. Peaks start just above that, so `decay(score - peak)` is exactly 0.
const LOWEST_PEAK = -0x1.fffffcp+127f;

struct Sequence {
    index: u32,
    first_query: u32,
    queries: u32,
    first_key: u32,
    keys: u32,
}

// A query's position among the keys is its index plus this.
fn diagonal(sequence: Sequence) -> i32 {
    return {{ "i32(sequence.keys) - i32(sequence.queries)" if causal == "bottom_right" else "0" }};
}

fn distances(sequence: Sequence, queries: vec4u, keys: vec4u) -> vec4i {
    return vec4i(keys) - (vec4i(queries) + diagonal(sequence));
}

// `strides` is (start, sequence, head, row), and 0 where the array broadcasts.
fn score_indices(strides: vec4u, sequence: Sequence, head: u32, queries: vec4u, keys: vec4u) -> vec4u {
    return strides.x + sequence.index * strides.y + head * strides.z + queries * strides.w + keys;
}

// Whether the lengths, the causal mask, the window and the boolean mask let each query see its key.
fn sees(sequence: Sequence, head: u32, queries: vec4u, keys: vec4u) -> vec4<bool> {
    var visible = (queries < vec4u(sequence.queries)) & (keys < vec4u(sequence.keys));
# if window
    // A distance below the window wraps around.
    visible &= vec4u(distances(sequence, queries, keys)) + params.reach <= vec4u({{ "" if causal else "2u * " }}params.reach);
# elif causal
    visible &= vec4i(keys) <= vec4i(queries) + diagonal(sequence);
# endif
# if mask
    let at = select(vec4u(), score_indices(params.mask, sequence, head, queries, keys), visible);
    let bits = vec4u({{ mask.array }}[at.x], {{ mask.array }}[at.y], {{ mask.array }}[at.z], {{ mask.array }}[at.w]);
    visible &= (bits << vec4u(1u)) != vec4u();
# endif
    return visible;
}

fn score(sequence: Sequence, head: u32, queries: vec4u, keys: vec4u, products: vec4f) -> vec4f {
    let visible = sees(sequence, head, queries, keys);
    var scores = products * params.scale;
# if bias
  # if relative
    let rows = clamp(distances(sequence, queries, keys) + i32(params.radius), vec4i(), vec4i(2 * i32(params.radius)));
    let at = params.bias.x + head + vec4u(rows) * params.bias.w;
  # else
    let at = select(vec4u(), score_indices(params.bias, sequence, head, queries, keys), visible);
  # endif
    scores += vec4f({{ bias.array }}[at.x], {{ bias.array }}[at.y], {{ bias.array }}[at.z], {{ bias.array }}[at.w]);
# endif
    return select(vec4f(LOWEST), scores, visible);
}

// 1 / totals, and 0 for a query that sees no key.
fn invert(totals: vec4f) -> vec4f {
    return select(1.0 / totals, vec4f(), totals == vec4f());
}
