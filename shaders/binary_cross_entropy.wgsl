// The loss of a yes or no for each logit. The weight is on the yes:
//
//   loss = (1 - wanted) · softplus(x) + weight · wanted · softplus(-x)
//
// Both halves come from exp(-|x|), so nothing overflows and nothing cancels.
# include "lib/pointwise_loss.wgsl"

// log(1 + x) for x from 0 to 1, as 2 atanh(x / (2 + x)). A driver's `log` is coarse near 1.
fn log_of_one_plus(x: vec4f) -> vec4f {
    let z = x / (2.0 + x);
    let s = z * z;
    let high = 1.0 / 7.0 + s * (1.0 / 9.0 + s * (1.0 / 11.0 + s / 13.0));
    return 2.0 * z * (1.0 + s * (1.0 / 3.0 + s * (1.0 / 5.0 + s * high)));
}

fn term(x: vec4f, wanted: vec4f, weight: vec4f) -> Term {
    let odds = decay(-abs(x));
    let is_yes = x > vec4f();
    let yes = select(odds, vec4f(1.0), is_yes) / (1.0 + odds);
    let no = select(vec4f(1.0), odds, is_yes) / (1.0 + odds);
    let positive = weight * wanted;
    let negative = 1.0 - wanted;
    let tail = log_of_one_plus(odds);
    return Term(
        negative * (max(x, vec4f()) + tail) + positive * (max(-x, vec4f()) + tail),
        negative * yes - positive * no,
        is_yes != (wanted > vec4f(0.5)),
    );
}
