//! The sizes past which a file is refused, so that a wrong file cannot exhaust the memory.

use super::{Inputs, Problem};

/// The most of something that a file may hold.
pub struct Limit {
    pub most: usize,
    unit: &'static str,
    way_out: &'static str,
}

pub const RECORD_BYTES: Limit = Limit {
    most: 64 << 20,
    unit: "bytes in one record",
    way_out: "check that this is a data file with one record a line",
};
pub const COLUMNS: Limit = Limit {
    most: 16_384,
    unit: "columns",
    way_out: "keep the text and label columns only",
};
pub const TEXTS: Limit = Limit {
    most: Inputs::MOST_TEXTS,
    unit: "texts an example",
    way_out: "join some of the columns",
};
pub const LABELLED_BYTES: Limit = Limit {
    most: 4_000_000_000,
    unit: "bytes of labelled text",
    way_out: USE_A_PART,
};
pub const EXAMPLES: Limit = Limit {
    most: 50_000_000,
    unit: "examples",
    way_out: USE_A_PART,
};
pub const VALUES: Limit = Limit {
    most: 1_000_000_000,
    unit: "numbers",
    way_out: USE_A_PART,
};

const USE_A_PART: &str = "use a part of the data";

impl Limit {
    pub fn check(&self, count: impl TryInto<usize>) -> Result<(), Problem> {
        let Self {
            most,
            unit,
            way_out,
        } = self;
        match count.try_into() {
            Ok(count) if count <= *most => Ok(()),
            _ => Err(format!("past the limit of {most} {unit}; {way_out}")),
        }
    }
}

/// The most records that a format and its columns are worked out from.
#[derive(Clone, Copy)]
pub struct Sample(pub usize);

impl Sample {
    pub const OF_A_FILE: Self = Self(2_000);
    pub const BYTES: usize = 4 << 20;

    /// Takes the first items, and fewer if they are large.
    pub fn take<T>(
        self,
        items: &mut impl Iterator<Item = Result<T, Problem>>,
        bytes_of: impl Fn(&T) -> usize,
    ) -> Result<Vec<T>, Problem> {
        let (mut sample, mut bytes) = (Vec::new(), 0);
        while sample.len() < self.0
            && (bytes < Self::BYTES || sample.len() < 2)
            && let Some(item) = items.next().transpose()?
        {
            bytes += bytes_of(&item);
            sample.push(item);
        }
        Ok(sample)
    }
}
