//! The data flow as a table: a row for each operation, with its parameters below it.

use console::measure_text_width;
use serde::Serialize;
use wgpu_attn::{Operand, Operation, Origin};

use super::Subject;
use crate::cli::draw::wrap;

#[derive(Serialize)]
pub(super) struct Line {
    pub text: String,
    /// Whether it only comments on the operations.
    pub is_remark: bool,
}

pub(super) fn lines(subject: &Subject, width: usize) -> Vec<Line> {
    let (flow, has_input) = (&subject.flow[..], !subject.tokens.is_empty());
    let shape_of = |it: &Operand| if has_input { sizes(it) } else { axes(it) };
    let names = format!("x{}", flow.len()).len();
    let statement = |it: &Operation| format!("{:>names$} = {}", it.output.name, it.formula);
    let widest = |text: &dyn Fn(&Operation) -> String| {
        flow.iter()
            .map(|it| measure_text_width(&text(it)))
            .fold(0, usize::max)
    };
    let (left, middle) = (widest(&statement), widest(&|it| shape_of(&it.output)));
    let adds_axes = has_input && left + middle + widest(&|it| axes(&it.output)) + 4 <= width;

    let row = |it: &Operation| {
        let (statement, shape) = (statement(it), shape_of(&it.output));
        let text = match adds_axes {
            true => format!("{statement:left$}  {shape:middle$}  {}", axes(&it.output)),
            false if left + 2 + middle <= width => format!("{statement:left$}  {shape}"),
            false => format!("{statement}: {shape}"),
        };
        Line {
            text,
            is_remark: false,
        }
    };
    let remark = |text: &str| {
        wrap(text, width - names - 3).into_iter().map(|line| Line {
            text: format!("{:names$}   {line}", ""),
            is_remark: true,
        })
    };

    let (mut lines, mut next) = (Vec::new(), 0);
    while let Some(operation) = flow.get(next) {
        if let Some((period, times)) = repeats(flow, next) {
            let [first, last, model_first, model_last] =
                [next, next + period * times - 1, next - period, next - 1]
                    .map(|at| &flow[at].output.name);
            lines.extend(remark(&format!(
                "{first} to {last}: {times} more of {model_first} to {model_last}, with parameters of their own"
            )));
            next += period * times;
        } else {
            lines.push(row(operation));
            lines.extend(
                stored_inputs(operation, shape_of)
                    .iter()
                    .flat_map(|it| remark(it)),
            );
            next += 1;
        }
    }
    if flow.iter().any(|it| it.formula.contains("dropout")) {
        lines.extend(remark("Dropout acts only in training."));
    }
    lines
}

/// Such as `8 × 128`.
fn sizes(tensor: &Operand) -> String {
    Vec::from_iter(tensor.shape.iter().map(usize::to_string)).join(" × ")
}

/// Such as `[tokens, 128]`.
fn axes(tensor: &Operand) -> String {
    format!("[{}]", tensor.axes.join(", "))
}

/// The inputs that have no row of their own, such as `classifier: weight 3 × 128, bias 3`.
fn stored_inputs(operation: &Operation, shape_of: impl Fn(&Operand) -> String) -> Option<String> {
    let mut layer = String::new();
    let describe = |it: &Operand| match (it.origin, it.name.rsplit_once('.')) {
        (Origin::Computed, _) => None,
        (Origin::Parameter, Some((prefix, name))) => {
            layer = format!("{prefix}: ");
            Some(format!("{name} {}", sizes(it)))
        }
        (Origin::Constant, _) => Some(format!("{} {}, not learned", it.name, sizes(it))),
        _ => Some(format!("{} {}", it.name, shape_of(it))),
    };
    let inputs = Vec::from_iter(operation.inputs.iter().filter_map(describe));
    (!inputs.is_empty()).then(|| layer + &inputs.join(", "))
}

/// If the operations from `start` on repeat the layer before them: its length, and how often.
fn repeats(flow: &[Operation], start: usize) -> Option<(usize, usize)> {
    let mut attentions = (0..flow.len()).filter(|at| flow[*at].gives_attention);
    let period = attentions.next()?.abs_diff(attentions.next()?);
    let outline = |it: &Operation| {
        let tensors = it.inputs.iter().chain([&it.output]);
        (it.kernel, Vec::from_iter(tensors.map(axes)))
    };
    let pairs = flow[start.checked_sub(period)?..]
        .iter()
        .zip(&flow[start..]);
    let times = pairs.take_while(|(a, b)| outline(a) == outline(b)).count() / period;
    (times > 0).then_some((period, times))
}
