//! The `.ts` format of sktime and aeon: `@` lines, then one example a line, as
//! `channel:channel:label` with commas between a channel's values.

use std::collections::HashSet;

use crate::classifier::files::limits::{EXAMPLES, VALUES};
use crate::classifier::files::lines::{Line, Lines, not_text};
use crate::classifier::files::wording::{NO_EXAMPLES, quoted};
use crate::classifier::files::{
    LabelForm, LabelledFile, Layout, Problem, Request, VectorSequences, text,
};

const FORMAT: &str = ".ts time series";

pub fn read(lines: Lines, request: Request) -> Result<LabelledFile, Problem> {
    text::refuse_columns(request, FORMAT)?;
    let is_comment = |line: &Line| line.text.trim_start().starts_with(['#', '%']);
    let mut lines = lines
        .without_blanks()
        .filter(|line| !line.as_ref().is_ok_and(is_comment));
    let header = Header::read(&mut lines)?;
    let form = match (&header.classes, header.has_target) {
        (Some(_), _) => LabelForm::Classes,
        (None, true) => LabelForm::Numbers,
        (None, false) if !request.wants_labels => LabelForm::Unknown,
        (None, false) => {
            return Err("it declares no classes and no target; add a line such as \
                \"@classLabel true up down\" or \"@targetLabel true\""
                .into());
        }
    };
    let mut sequences = VectorSequences {
        features: header.dimensions.unwrap_or(0),
        ..Default::default()
    };
    let mut labels = Vec::new();
    for line in lines {
        let line = line?;
        let here = |problem| line.place.blame(problem);
        let (channels, label) = header.split_label(&line.text);
        if line.is_garbled {
            return Err(here(not_text(request.options)));
        }
        if request.wants_labels {
            header.check_label(label).map_err(here)?;
            labels.push(label.to_owned());
        }
        append(&mut sequences, channels, header.fixed_length()).map_err(here)?;
    }
    if sequences.lengths.is_empty() {
        return Err(NO_EXAMPLES.into());
    }
    let layout = Layout {
        declared: header.declared,
        ..Layout::of(FORMAT, form)
    };
    Ok(super::file_of(layout, sequences, labels))
}

#[derive(Default)]
struct Header {
    /// In lower case, as sktime compares them. Empty if the file has classes but lists none.
    classes: Option<HashSet<String>>,
    /// The same, as written.
    declared: Vec<String>,
    has_target: bool,
    dimensions: Option<usize>,
    has_equal_lengths: bool,
    series_length: Option<usize>,
}

impl Header {
    fn read(lines: impl Iterator<Item = Result<Line, Problem>>) -> Result<Self, Problem> {
        let mut header = Self::default();
        for line in lines {
            let line = line?;
            let text = line.text.to_lowercase();
            let mut words = text.split_whitespace();
            let tag = words.next().unwrap_or_default();
            let value = words.next().unwrap_or_default();
            match (tag, value) {
                ("@data", _) => return Ok(header),
                ("@classlabel", "true") => {
                    header.classes = Some(words.map(str::to_owned).collect());
                    header.declared = line
                        .text
                        .split_whitespace()
                        .skip(2)
                        .map(Into::into)
                        .collect();
                }
                ("@targetlabel", "true") => header.has_target = true,
                ("@equallength", "true") => header.has_equal_lengths = true,
                ("@dimensions" | "@dimension", _) => header.dimensions = value.parse().ok(),
                ("@serieslength", _) => header.series_length = value.parse().ok(),
                ("@timestamps", "true") => {
                    return Err(line
                        .place
                        .blame("time stamps are not read; save the values alone"));
                }
                _ if tag.starts_with('@') => {}
                _ => {
                    let problem =
                        "a .ts file has only @ lines here; put an @data line before the values";
                    return Err(line.place.blame(problem));
                }
            }
        }
        Err(NO_EXAMPLES.into())
    }

    fn fixed_length(&self) -> Option<usize> {
        self.series_length
            .filter(|&length| self.has_equal_lengths && length > 0)
    }

    fn split_label<'a>(&self, line: &'a str) -> (&'a str, &'a str) {
        match line.rsplit_once(':') {
            Some((channels, label)) if self.classes.is_some() || self.has_target => {
                (channels, label.trim())
            }
            _ => (line, ""),
        }
    }

    fn check_label(&self, label: &str) -> Result<(), Problem> {
        if label.is_empty() {
            return Err(
                "there is no label; end the line with a colon and its class or target".into(),
            );
        }
        match &self.classes {
            Some(classes) if !classes.is_empty() && !classes.contains(&label.to_lowercase()) => {
                Err(format!(
                    "the label {} is not listed after @classLabel; correct it or list it",
                    quoted(label)
                ))
            }
            _ => Ok(()),
        }
    }
}

fn append(
    sequences: &mut VectorSequences,
    line: &str,
    fixed_length: Option<usize>,
) -> Result<(), Problem> {
    let channels: Vec<Vec<f32>> = line
        .split(':')
        .map(|channel| channel.split(',').map(value).collect())
        .collect::<Result<_, _>>()?;
    if sequences.features == 0 {
        sequences.features = channels.len();
    }
    if channels.len() != sequences.features {
        return Err(format!(
            "the number of channels is {}, but the file's is {}; give every example the same",
            channels.len(),
            sequences.features
        ));
    }
    let steps = fixed_length.unwrap_or(channels[0].len());
    if let Some(odd) = channels.iter().position(|channel| channel.len() != steps) {
        let (source, way_out) = match fixed_length {
            Some(_) => ("@seriesLength is", "complete it, or set @equalLength false"),
            None => ("channel 1 has", "give an example's channels one length"),
        };
        let found = channels[odd].len();
        return Err(format!(
            "channel {} has {found} values, but {source} {steps}; {way_out}",
            odd + 1
        ));
    }
    VALUES.check(sequences.values.len() + steps * channels.len())?;
    EXAMPLES.check(sequences.lengths.len() + 1)?;
    sequences.lengths.push(steps);
    for step in 0..steps {
        sequences
            .values
            .extend(channels.iter().map(|channel| channel[step]));
    }
    Ok(())
}

fn value(text: &str) -> Result<f32, Problem> {
    text.trim()
        .parse()
        .ok()
        .filter(|value: &f32| value.is_finite())
        .ok_or_else(|| {
            format!(
                "{} is not a finite number; fill in missing values, and remove padding",
                quoted(text)
            )
        })
}
