//! The places of a picture's parts, in pixels. The template draws them.

use std::collections::BTreeMap;

use anyhow::Result;
use console::measure_text_width;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;
use serde_json::{Value, json};

use super::selection::Panel;
use super::{Layer, Subject, flow};
use crate::cli::draw::{self, wrap};
use crate::cli::output::{Kind, printable};

pub(super) const PICTURE: Kind = Kind {
    name: "picture",
    option: "--svg",
    opening: "<svg ",
    mark: "<title>A model's attention and data flow</title>",
};
const TEMPLATE: &str = include_str!("picture.svg");
/// A cell's side, and a line's height.
const CELL: usize = 18;
/// The most that a character of the template's font takes.
const CHARACTER: usize = 8;
const GAP: usize = 24;
/// Panels go on in the next row past this width.
const WIDTH: usize = 1100;
/// If the heads' labelled maps would be taller than this together, they are drawn as thumbnails.
const TALLEST: usize = 1600;
const THUMBNAILS_ACROSS: usize = 12;
const LARGEST_THUMBNAIL: usize = 240;
/// The steps of a thumbnail's shade.
const LEVELS: f32 = 10.0;
/// An input's texts share these lines.
const MOST_LINES: usize = 24;

/// Parts from top to bottom.
#[derive(Default, Serialize)]
struct Canvas {
    texts: Vec<Value>,
    panels: Vec<Value>,
    thumbnails: Vec<Value>,
    /// The top of the colour scale, if there is one.
    scale: Option<usize>,
    width: usize,
    height: usize,
}

pub(super) fn picture(subject: &Subject, layers: &[Layer]) -> Result<String> {
    let mut canvas = Canvas::default();
    if !subject.texts.is_empty() {
        canvas.input(&subject.texts);
    }
    if let Some(verdict) = subject.verdict() {
        canvas.heading("Answer");
        canvas.prose("", &verdict);
    }
    if !layers.is_empty() {
        canvas.attention(layers);
    }
    canvas.heading("Data flow");
    for line in flow::lines(subject, WIDTH / CHARACTER) {
        canvas.write(if line.is_remark { "remark" } else { "" }, &line.text);
    }

    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.add_global("cell", CELL);
    templates.add_global("gap", GAP);
    Ok(templates.render_str(TEMPLATE, Serde(canvas))?)
}

impl Canvas {
    fn input(&mut self, texts: &[String]) {
        self.heading("Input");
        let most = MOST_LINES.div_ceil(texts.len());
        for text in texts.iter().filter(|it| !it.is_empty()) {
            let lines = wrap(&printable(text), WIDTH / CHARACTER);
            (lines.iter().take(most)).for_each(|line| self.write("input", line));
            if lines.len() > most {
                self.write("remark", draw::GAP);
            }
            self.height += CELL / 3;
        }
    }

    fn attention(&mut self, layers: &[Layer]) {
        // With one query, the overview already has every weight.
        let maps_of = |layer: &Layer| match layer.has_overview() && layer.has_one_query() {
            true => Vec::new(),
            false => layer.head_panels(),
        };
        let mut trial = Self::default();
        let are_small = layers[0].has_overview()
            && layers.iter().any(|layer| {
                trial.place(maps_of(layer));
                trial.height > TALLEST
            });

        self.heading("Attention");
        self.prose("", "Each row shares out 100 % among the tokens. A row named after a head is its mean over the queries. Point at a cell for its weight.");
        if let Some(omission) = layers[0].omission() {
            self.prose("remark", &omission);
        }
        if are_small {
            self.prose("remark", "Each small map is a head, with those tokens down and across. --layer N --head N draws one with its labels.");
        }
        self.scale = Some(self.height + CELL);
        self.height += 4 * CELL;
        for layer in layers {
            if layer.has_overview() {
                self.place(vec![layer.overview()]);
            }
            match are_small {
                true => self.place_small(&maps_of(layer), layer.heads.start),
                false => self.place(maps_of(layer)),
            }
        }
    }

    fn heading(&mut self, text: &str) {
        self.height += self.height.min(CELL);
        self.write("heading", text);
        self.height += CELL / 3;
    }

    fn prose(&mut self, class: &str, text: &str) {
        (wrap(text, WIDTH / CHARACTER).iter()).for_each(|line| self.write(class, line));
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
            let width = (left + CELL * columns).max(CHARACTER * title.len());
            if x > 0 && x + width > WIDTH {
                (x, y) = (0, self.height);
            }
            let corner = [x + left, y + CELL + top];
            self.panels.push(
                json!({"title": title, "map": map, "corner": corner, "left": left, "top": top}),
            );
            self.width = self.width.max(x + width);
            self.height = self.height.max(corner[1] + CELL * rows + GAP / 2);
            x += width + GAP;
        }
    }

    /// Square maps without labels, for the heads from `first` on.
    fn place_small(&mut self, panels: &[Panel], first: usize) {
        let step = (WIDTH / panels.len().clamp(1, THUMBNAILS_ACROSS)).min(LARGEST_THUMBNAIL);
        let side = step - GAP / 3;
        for (index, Panel { map, .. }) in panels.iter().enumerate() {
            let x = index % THUMBNAILS_ACROSS * step;
            if x == 0 {
                self.height += CELL + side + GAP / 2;
            }
            self.width = self.width.max(x + side);
            let weights = map.without_gaps();
            self.thumbnails.push(json!({
                "head": first + index,
                "corner": [x, self.height - side - GAP / 2],
                "side": side,
                "cells": weights.len(),
                "paths": paths(&weights),
            }));
        }
    }
}

/// Each shade with the strokes of its cells, which takes a tenth of the room of a rectangle for each.
fn paths(weights: &[Vec<f32>]) -> Vec<(String, String)> {
    let mut paths = BTreeMap::<_, String>::new();
    for (y, row) in weights.iter().enumerate() {
        for (x, weight) in row.iter().enumerate() {
            let level = (weight.sqrt() * LEVELS).round() / LEVELS;
            if level > 0.0 {
                *paths.entry(level.to_string()).or_default() += &format!("M{x} {y}h1");
            }
        }
    }
    paths.into_iter().collect()
}
