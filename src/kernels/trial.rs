//! The trial that a driver must pass before it computes in f16: a layer and an attention, both ways,
//! in the variants that training runs.

use super::{
    AttentionKernel, Commands, Epilogue, Kernels, Live, MatmulKernel, MatmulSize, Operand,
    Operands, Problem, Region, Stream, TileSize,
};
use crate::kernels::attention::settings::Span;
use crate::kernels::dropout::Mask;
use crate::seed::derive_seed;
use crate::{Attention, Error, Result};

/// The relative error that f16 inputs explain.
const TOLERANCE: f32 = 5e-3;

// The sizes fill some tiles and leave others partly empty, with enough workgroups to run side by side.
const TOKENS: usize = 2 * LENGTH;
const LENGTH: usize = 76;
const WIDTH: usize = 192;
/// Deep enough to be cut into slices.
const DEEP: usize = 392;

impl Kernels {
    /// Fails unless every tile size agrees with `exact`, which is the same device in f32.
    pub(super) async fn try_against(&self, exact: &Self, queue: &wgpu::Queue) -> Result<()> {
        let mut trials = Vec::new();
        for tile in TileSize::ALL {
            // Each tile gets heads of a width that it would be chosen for.
            let head_width = if tile == TileSize::Large { 64 } else { 32 };
            let expected = Trial::start(exact, TileSize::Small, head_width, queue)?;
            trials.push((Trial::start(self, tile, head_width, queue)?, expected));
        }
        for (found, expected) in trials {
            let (found, expected) = (found.results().await?, expected.results().await?);
            for ((name, found), (_, expected)) in found.iter().zip(&expected) {
                let error = relative_error(found, expected);
                if error.is_nan() || error > TOLERANCE {
                    return Err(Error::Device(format!(
                        "f16 cannot be trusted: the driver gets {name} wrong (relative error {error:.1e})"
                    )));
                }
            }
        }
        Ok(())
    }
}

struct Trial {
    stream: Stream,
    commands: Commands,
    results: Vec<(&'static str, Region)>,
    seed: u64,
}

impl Trial {
    fn start(
        kernels: &Kernels,
        tile: TileSize,
        head_width: usize,
        queue: &wgpu::Queue,
    ) -> Result<Self> {
        let mut kernels = kernels.clone();
        kernels.options.tile = Some(tile);
        let mut trial = Self {
            stream: Stream::new(&kernels, queue, 0)?,
            commands: Commands::new(&kernels),
            results: Vec::new(),
            seed: 0,
        };
        trial.layer()?;
        trial.attention(head_width)?;
        trial.stream.run(&trial.commands)?;
        Ok(trial)
    }

    async fn results(mut self) -> Result<Vec<(&'static str, Vec<f32>)>> {
        let mut values = Vec::new();
        for (name, region) in self.results {
            values.push((name, self.stream.read(&region)?.finish().await?));
        }
        Ok(values)
    }

    /// Random values, with a twin in f16 as a session's factors have.
    fn matrix(&mut self, len: usize) -> Result<Region> {
        let kernels = &self.stream.kernels;
        let mut region = kernels.allocate(len)?.of("vec4f");
        if kernels.uses_f16() {
            region.twin = Some(kernels.allocate(len / 2)?.buffer);
        }
        self.seed += 1;
        self.stream
            .write(&region, &noise(self.seed, len), &mut self.commands)?;
        self.commands.close();
        Ok(region)
    }

    fn result(&mut self, name: &'static str, len: usize) -> Result<Region> {
        let region = self.matrix(len)?;
        self.results.push((name, region.clone()));
        Ok(region)
    }

    /// A forward with its whole epilogue; two backward products, which share a dispatch; and a
    /// product in slices.
    fn layer(&mut self) -> Result<()> {
        let name = "matmul";
        let (x, weight) = (self.matrix(TOKENS * DEEP)?, self.matrix(WIDTH * DEEP)?);
        let forward = Epilogue {
            bias: Some(self.matrix(WIDTH)?),
            pre_activation: Some(self.result(name, TOKENS * WIDTH)?),
            activation: Some("gelu"),
            dropout: true,
            residual: Some(self.matrix(TOKENS * WIDTH)?),
            ..Epilogue::new(self.result(name, TOKENS * WIDTH)?)
        };
        let for_weight = Epilogue {
            row_sums: Some(self.result(name, WIDTH)?),
            accumulate: true,
            ..Epilogue::new(self.result(name, WIDTH * WIDTH)?)
        };
        let for_input = Epilogue {
            activation: Some("gelu"),
            slope_at: Some(self.matrix(TOKENS * WIDTH)?),
            ..Epilogue::new(self.result(name, TOKENS * WIDTH)?)
        };
        let deep = Epilogue::new(self.result(name, TOKENS * WIDTH)?);
        let y = &forward.c;
        for (factors, transposes, epilogue, [rows, depth]) in [
            ([&x, &weight], [false, true], &forward, [TOKENS, WIDTH]),
            ([y, &x], [true, false], &for_weight, [WIDTH, TOKENS]),
            ([y, &weight], [false, false], &for_input, [TOKENS, WIDTH]),
            ([&x, &weight], [false, true], &deep, [TOKENS, DEEP]),
        ] {
            let size = MatmulSize {
                blocks: 1,
                rows,
                columns: WIDTH,
                depth,
            };
            let kernels = &self.stream.kernels;
            let (factors, scratch) = (factors.map(Region::clone), &mut |len| kernels.allocate(len));
            let kernel = MatmulKernel::new(kernels, factors, transposes, epilogue, size, scratch)?;
            kernel.record(size, Mask::new(0, 0.1), &mut self.commands)?;
        }
        Ok(())
    }

    /// With dropout, on the queries, keys and values of a joined projection.
    fn attention(&mut self, head_width: usize) -> Result<()> {
        let operands = |joined: Region, output: Region| -> Operands {
            let operand = |region: &Region, first: usize, width: usize| Operand {
                region: region.clone(),
                strides: [first, 0, head_width, width].map(|it| it as u32),
            };
            let [query, key, value] = [0, 1, 2].map(|it| operand(&joined, it * WIDTH, 3 * WIDTH));
            [query, key, value, operand(&output, 0, WIDTH)]
        };
        let len = TOKENS * WIDTH;
        let problem = Problem {
            settings: Attention::new(WIDTH / head_width).dropout(0.1),
            key_width: head_width,
            value_width: head_width,
            padded: None,
            operands: operands(self.matrix(3 * len)?, self.result("attention", len)?),
            stats: self.stream.kernels.allocate(len)?.of("vec4f"),
            mask: None,
            bias: None,
        };
        let gradients = operands(
            self.result("attention's backward", 3 * len)?,
            self.matrix(len)?,
        );
        let span = |first: usize| Span {
            first_query: first as u32,
            queries: LENGTH as u32,
            first_key: first as u32,
            keys: LENGTH as u32,
        };
        let live = Live {
            spans: &[span(0), span(LENGTH)],
            mask_strides: [0; 4],
            bias_strides: [0; 4],
            dropout: Mask::new(0, 0.1),
        };
        [None, Some(&gradients)]
            .into_iter()
            .try_for_each(|gradients| {
                AttentionKernel::new(&self.stream.kernels, &problem, gradients)
                    .record(&live, &mut self.commands)
            })
    }
}

/// Values spread evenly from -1 to 1.
pub(crate) fn noise(seed: u64, len: usize) -> Vec<f32> {
    let draw = |index| (derive_seed(seed, index) >> 40) as f32 / (1 << 23) as f32 - 1.0;
    (0..len as u64).map(draw).collect()
}

/// The norm of the difference over the norm of what was expected. NaN if either holds one.
pub(crate) fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    let square = |value: f32| f64::from(value).powi(2);
    let difference: f64 = found
        .iter()
        .zip(expected)
        .fold(0.0, |sum, (a, b)| sum + square(a - b));
    let size: f64 = expected.iter().copied().map(square).sum();
    (difference / size.max(f64::MIN_POSITIVE)).sqrt() as f32
}
