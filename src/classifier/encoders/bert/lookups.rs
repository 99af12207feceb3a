//! The inputs of a pretrained encoder's graph, and what a batch puts into them.

use crate::classifier::encoders::{Chosen, Tokens};
use crate::{Batch, Ids};

#[derive(Debug, Clone, Copy)]
pub(super) struct Lookups {
    pub tokens: Ids,
    pub positions: Option<Ids>,
    pub token_types: Option<Ids>,
    /// The id that positions count from, in the families that do so.
    pub padding_id: Option<u32>,
    /// Whether the second of two texts has a type of its own.
    pub tells_texts_apart: bool,
}

impl Lookups {
    /// For an encoder that looks up nothing but its tokens.
    pub fn of(tokens: Ids) -> Self {
        Self {
            tokens,
            positions: None,
            token_types: None,
            padding_id: None,
            tells_texts_apart: false,
        }
    }

    pub fn fill(self, mut batch: Batch<'static>, chosen: &Chosen) -> Option<Batch<'static>> {
        let Tokens::Subwords { ids, types, .. } = chosen.all else {
            return None;
        };
        let ids = Vec::from_iter(chosen.of(ids));
        if let Some(positions) = self.positions {
            batch = batch.ids(positions, self.positions_of(&ids, chosen.lengths));
        }
        if let Some(token_types) = self.token_types {
            let type_at = |place: &usize| types.get(*place).filter(|_| self.tells_texts_apart);
            let types = (chosen.places.iter()).map(|it| type_at(it).map_or(0, |it| u32::from(*it)));
            batch = batch.ids(token_types, types);
        }
        Some(batch.ids(self.tokens, ids))
    }

    fn positions_of(self, ids: &[u32], lengths: &[usize]) -> Vec<u32> {
        let (mut rest, mut positions) = (ids.iter(), Vec::with_capacity(ids.len()));
        for length in lengths {
            let mut next = self.padding_id.map_or(0, |id| id + 1);
            for id in rest.by_ref().take(*length) {
                // RoBERTa does not count a padding token, even one that is spelled out in a text.
                let is_padding = self.padding_id == Some(*id);
                positions.push(if is_padding { *id } else { next });
                next += u32::from(!is_padding);
            }
        }
        positions
    }
}
