//! Leaves parts of the training examples out, so that a model cannot lean on any one of them.

use std::borrow::Cow;

/// One batch's random choices.
pub(crate) struct Thinning {
    token_rate: f32,
    piece_rate: f32,
    random: fastrand::Rng,
}

impl Thinning {
    pub fn new(token_rate: f32, piece_rate: f32, seed: u64) -> Self {
        Self {
            token_rate,
            piece_rate,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn keeps_token(&mut self) -> bool {
        self.keeps(self.token_rate)
    }

    /// Some of a word's pieces. That is how an unseen word looks to a model: only partly known.
    pub fn bag<'a>(&mut self, pieces: &'a [u32]) -> Cow<'a, [u32]> {
        if self.piece_rate == 0.0 {
            return pieces.into();
        }
        let mut kept = pieces.to_vec();
        kept.retain(|_| self.keeps(self.piece_rate));
        kept.into()
    }

    fn keeps(&mut self, rate: f32) -> bool {
        rate == 0.0 || self.random.f32() >= rate
    }
}
