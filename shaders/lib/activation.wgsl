// `activate` and its derivative `slope`.
# if activation == "gelu"
// exp(-x² / 2)
fn bell(x: vec4f) -> vec4f {
    return decay(-0.5 * x * x);
}

// The normal distribution function, to 1e-7 (Abramowitz and Stegun, 26.2.17).
fn normal_cdf(x: vec4f) -> vec4f {
    let t = 1.0 / (1.0 + 0.2316419 * abs(x));
    let series = t * (0.31938153 + t * (-0.35656378 + t * (1.7814779 + t * (-1.821256 + t * 1.3302744))));
    let tail = 0.39894228 * bell(x) * series;
    return select(1.0 - tail, tail, x < vec4f());
}

fn activate(x: vec4f) -> vec4f {
    return x * normal_cdf(x);
}

fn slope(x: vec4f) -> vec4f {
    return normal_cdf(x) + 0.39894228 * x * bell(x);
}
# elif activation == "tanh"
// Drivers overflow in their own `tanh`. Near 0 the quotient would cancel, so there it is a series.
fn activate(x: vec4f) -> vec4f {
    let small = decay(-2.0 * abs(x));
    let square = x * x;
    let series = x * (1.0 - square * (1.0 / 3.0 - square * (2.0 / 15.0 - square * (17.0 / 315.0))));
    return select(sign(x) * (1.0 - small) / (1.0 + small), series, abs(x) < vec4f(0.2));
}

fn slope(x: vec4f) -> vec4f {
    return 1.0 - activate(x) * activate(x);
}
# elif activation in ["sigmoid", "silu"]
// In a form that neither overflows nor cancels.
fn sigmoid(x: vec4f) -> vec4f {
    let small = decay(-abs(x));
    return select(vec4f(1.0), small, x < vec4f()) / (1.0 + small);
}

fn activate(x: vec4f) -> vec4f {
    return {{ "x * " if activation == "silu" }}sigmoid(x);
}

fn slope(x: vec4f) -> vec4f {
    return sigmoid(x) * {{ "(1.0 + x * sigmoid(-x))" if activation == "silu" else "sigmoid(-x)" }};
}
# elif activation == "relu"
fn activate(x: vec4f) -> vec4f {
    return select(x, vec4f(), x < vec4f());
}

fn slope(x: vec4f) -> vec4f {
    return vec4f(x > vec4f());
}
# endif
