//! The places of a picture's parts, in pixels. The template draws them.

use anyhow::Result;
use console::measure_text_width;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};

use super::selection::Panel;
use super::{Layer, Subject, flow};
use crate::cli::draw::wrap;
use crate::cli::output::Kind;

pub(super) const PICTURE: Kind = Kind {
    name: "picture",
    option: "--svg",
    opening: "<svg ",
    mark: "<title>A model's attention and data flow</title>",
};
const TEMPLATE: &str = include_str!("picture.svg");
/// A cell's side, and a line's height.
const CELL: usize = 20;
/// The most that a character of the template's font takes.
const CHARACTER: usize = 8;
const GAP: usize = 24;
/// Panels go on in the next row past this width.
const WIDTH: usize = 1100;

/// Parts from top to bottom.
#[derive(Default)]
struct Canvas {
    texts: Vec<Value>,
    panels: Vec<Value>,
    width: usize,
    height: usize,
}

pub(super) fn picture(subject: &Subject, layers: &[Layer]) -> Result<String> {
    let mut canvas = Canvas::default();
    if let Some(verdict) = subject.verdict() {
        canvas.section("Answer", &verdict);
    }
    if !layers.is_empty() {
        canvas.section(
            "Attention",
            "Each row shares out 100 % among the tokens. A row named after a head is its mean over the queries. Point at a cell for its weight.",
        );
    }
    for layer in layers {
        if let Some(omission) = layer.omission() {
            canvas.write("remark", &omission);
        }
        if layer.has_overview() {
            canvas.place(vec![layer.overview()]);
        }
        // With one query, the overview already has every weight.
        if !(layer.has_overview() && layer.has_one_query()) {
            canvas.place(layer.head_panels());
        }
    }
    canvas.write("heading", "Data flow");
    for line in flow::lines(subject, WIDTH / CHARACTER) {
        canvas.write(if line.is_remark { "remark" } else { "" }, &line.text);
    }

    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    let Canvas {
        texts,
        panels,
        width,
        height,
    } = canvas;
    let parts = json!({"texts": texts, "panels": panels, "width": width, "height": height, "cell": CELL, "gap": GAP});
    Ok(templates.render_str(TEMPLATE, Serde(parts))?)
}

impl Canvas {
    fn section(&mut self, heading: &str, prose: &str) {
        self.write("heading", heading);
        wrap(prose, WIDTH / CHARACTER)
            .iter()
            .for_each(|line| self.write("", line));
        self.height += CELL / 2;
    }

    fn write(&mut self, class: &str, text: &str) {
        self.height += CELL;
        self.width = self.width.max(CHARACTER * measure_text_width(text));
        self.texts
            .push(json!({"class": class, "text": text, "y": self.height}));
    }

    /// A panel has its title, then its columns' labels upright, then its rows.
    fn place(&mut self, panels: Vec<Panel>) {
        let (mut x, mut y) = (0, self.height);
        for Panel { title, map } in panels {
            let [rows, columns] = map.size();
            let [left, top] = map.label_widths().map(|it| CHARACTER * (it + 1));
            let width = left + (CELL * columns).max(CHARACTER * title.len());
            if x > 0 && x + width > WIDTH {
                (x, y) = (0, self.height);
            }
            let corner = [x + left, y + CELL + top];
            self.panels
                .push(json!({"title": title, "map": map, "corner": corner, "top": top}));
            self.width = self.width.max(x + width);
            self.height = self.height.max(corner[1] + CELL * rows + GAP / 2);
            x += width + GAP;
        }
    }
}
