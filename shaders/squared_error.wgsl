// loss = (x - wanted)². A number is never counted as a hit.
# include "lib/pointwise_loss.wgsl"

fn term(x: vec4f, wanted: vec4f, weight: vec4f) -> Term {
    let error = x - wanted;
    return Term(error * error, 2.0 * error, vec4(true));
}
