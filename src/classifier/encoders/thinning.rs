//! Leaves parts of the training examples out, so that a model cannot lean on any one of them.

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

    pub fn none() -> Self {
        Self::new(0.0, 0.0, 0)
    }

    pub fn keeps_token(&mut self) -> bool {
        self.keeps(self.token_rate)
    }

    /// Appends some of a word's pieces. That is how an unseen word looks to a model: only partly known.
    pub fn thin(&mut self, pieces: &[u32], kept: &mut Vec<u32>) {
        let mut end = kept.len();
        kept.extend(pieces);
        if self.piece_rate == 0.0 {
            return;
        }
        // Without a branch, which would be as hard to predict as the draw.
        for piece in pieces {
            kept[end] = *piece;
            end += usize::from(self.keeps(self.piece_rate));
        }
        kept.truncate(end);
    }

    fn keeps(&mut self, rate: f32) -> bool {
        rate == 0.0 || self.random.f32() >= rate
    }
}
