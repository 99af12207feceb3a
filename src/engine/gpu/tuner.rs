//! Times the tiles of the products that a long run spends most on, and keeps the verdicts in a file
//! for the adapter and its driver. Whatever goes wrong here only leaves the rule's tile in use.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pollster::FutureExt;

use super::Gpu;
use crate::Result;
use crate::kernels::dropout::Mask;
use crate::kernels::{
    Commands, Epilogue, Form, MatmulKernel, MatmulSize, Records, Region, Stream, TileSize, Tuning,
    Verdict, noise,
};

/// A shorter run could not win back the time.
const PATIENCE: Duration = Duration::from_secs(10);
/// After timing a class, the run goes on for this many times as long.
const REST: u32 = 20;
/// A class with less than this share of the operations is left to the rule.
const LEAST_SHARE: f64 = 0.01;
/// A tile must take at most this share of the rule's time, since noise must not decide.
const CLEAR_WIN: f64 = 0.9;

const VERDICTS: [(&str, Verdict); 4] = [
    ("rule", None),
    ("small", Some(TileSize::Small)),
    ("medium", Some(TileSize::Medium)),
    ("large", Some(TileSize::Large)),
];

#[derive(Debug)]
pub(crate) struct Tuner {
    /// A line for each class: its verdict, and its name.
    file: PathBuf,
    /// When the next class may be timed. The first submit starts the clock.
    due: Mutex<Option<Instant>>,
}

impl Gpu {
    pub fn tune(&mut self, folder: &Path) {
        let (kernels, mut hasher) = (&mut self.kernels, DefaultHasher::new());
        let info = kernels.device.adapter_info();
        let adapter = (&info.name, info.backend, &info.driver, &info.driver_info);
        let tier = (kernels.uses_subgroups(), kernels.uses_f16());
        (adapter, tier, env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        let file = folder.join(format!("tiles-{:016x}.txt", hasher.finish()));

        let text = fs::read_to_string(&file).unwrap_or_default();
        let verdicts = text.lines().filter_map(|line| {
            let (word, class) = line.split_once(' ')?;
            let (_, verdict) = VERDICTS.iter().find(|(known, _)| *known == word)?;
            Some((class.into(), *verdict))
        });
        let records = Records {
            verdicts: verdicts.collect(),
            ..Records::default()
        };
        kernels.tuning = Tuning(Some(Arc::new(Mutex::new(records))));
        let due = Mutex::default();
        self.tuner = Some(Arc::new(Tuner { file, due }));
    }
}

impl Tuner {
    /// Called after each submit.
    pub fn take_turn(&self, gpu: &Gpu) {
        let Ok(mut due) = self.due.try_lock() else {
            return;
        };
        let start = Instant::now();
        if start >= *due.get_or_insert(start + PATIENCE) && self.judge_heaviest(gpu).is_some() {
            *due = Some(Instant::now() + REST * start.elapsed());
        }
    }

    /// Gives nothing if no class is waiting.
    fn judge_heaviest(&self, gpu: &Gpu) -> Option<()> {
        let tuning = &gpu.kernels.tuning;
        let (class, size) = {
            let used = &tuning.records()?.used;
            let least = LEAST_SHARE * used.values().map(|it| it.flops).sum::<f64>();
            let waiting = used
                .iter()
                .filter(|(_, it)| it.verdict.is_none() && it.flops > least);
            let (class, usage) = waiting.max_by(|a, b| a.1.flops.total_cmp(&b.1.flops))?;
            (*class, usage.size)
        };
        let outcome = race(gpu, class.0, size);
        let mut records = tuning.records()?;
        records.used.get_mut(&class)?.verdict = Some(outcome.clone().unwrap_or_default());
        if let Ok(verdict) = outcome {
            records.verdicts.insert(class.to_string(), verdict);
            let _ = self.save(&records);
        }
        Some(())
    }

    fn save(&self, records: &Records) -> std::io::Result<()> {
        let lines = records.verdicts.iter().filter_map(|(class, verdict)| {
            let (word, _) = VERDICTS.iter().find(|(_, known)| known == verdict)?;
            Some(format!("{word} {class}\n"))
        });
        let draft = self.file.with_extension(std::process::id().to_string());
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&draft, String::from_iter(lines))?;
        fs::rename(draft, &self.file)
    }
}

/// Runs a product on the rule's tile and on each size, in buffers of its own.
fn race(gpu: &Gpu, form: Form, size: MatmulSize) -> Result<Verdict> {
    let mut kernels = gpu.kernels.clone();
    kernels.tuning = Tuning::default();
    let mut stream = Stream::new(&kernels, &gpu.queue, 0)?;
    let mut filling = Commands::new(&kernels);
    let mut random = |len: usize, element: &str| -> Result<Region> {
        let mut region = kernels.allocate(len)?.in_quads_if(element != "f32");
        if element == "vec4h" {
            region.twin = Some(kernels.allocate(len / 2)?.buffer);
        }
        stream.write(&region, &noise(len as u64, len), &mut filling)?;
        Ok(region)
    };
    let MatmulSize {
        blocks,
        rows,
        columns,
        depth,
    } = size;
    let factors = [
        random(blocks * rows * depth, form.elements[0])?,
        random(blocks * columns * depth, form.elements[1])?,
    ];
    // With a layer's epilogue, whose bits are compared too.
    let c = kernels.allocate(blocks * rows * columns)?;
    let mut epilogue = Epilogue::new(c.in_quads_if(columns.is_multiple_of(4)));
    if form.is_gradient {
        epilogue.accumulate = true;
        epilogue.row_sums = form.transposes[0]
            .then(|| kernels.allocate(rows))
            .transpose()?;
    } else {
        (epilogue.bias, epilogue.activation) = (Some(random(columns, "f32")?), Some("gelu"));
    }
    stream.run(&filling)?;
    let outputs = Vec::from_iter([&epilogue.c].into_iter().chain(&epilogue.row_sums));
    // Enough that a submit's latency counts for little.
    let repeats = (kernels.flops_per_submit as f64 / 8.0 / size.flops()).clamp(1.0, 200.0) as usize;

    let mut results = Vec::new();
    for (_, tile) in VERDICTS {
        kernels.options.tile = tile;
        let scratch = &mut |len| kernels.allocate(len);
        let kernel = MatmulKernel::new(
            &kernels,
            factors.clone(),
            form.transposes,
            &epilogue,
            size,
            scratch,
        )?;
        let mut commands = Commands::new(&kernels);
        (0..repeats).try_for_each(|_| kernel.record(size, Mask::default(), &mut commands))?;

        // The first run compiles, and gives the values.
        for output in &outputs {
            stream.write(output, &vec![0.0; output.len], &mut commands)?;
        }
        stream.run(&commands)?;
        let mut bits = DefaultHasher::new();
        for output in &outputs {
            bytemuck::cast_slice::<_, u8>(&stream.read(output)?.finish().block_on()?)
                .hash(&mut bits);
        }
        let mut best = Duration::MAX;
        for _ in 0..3 {
            let start = Instant::now();
            stream.run(&commands)?;
            stream.wait_for_all_but(0)?;
            best = best.min(start.elapsed());
        }
        results.push((best, bits.finish(), tile));
    }
    // No time counts unless its work was done.
    stream
        .read(&Region {
            len: 1,
            ..epilogue.c
        })?
        .finish()
        .block_on()?;
    Ok(winner(&results))
}

/// Of each tile's time and the hash of its values, with the rule's first.
fn winner(results: &[(Duration, u64, Verdict)]) -> Verdict {
    let (rule_time, rule_bits, _) = results[0];
    let wins = |it: &&(Duration, u64, _)| it.1 == rule_bits && it.0 <= rule_time.mul_f64(CLEAR_WIN);
    results.iter().filter(wins).min_by_key(|it| it.0)?.2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::Linear;
    use crate::{Activation, AdamW, Batch, Device, DeviceChoice, Graph, Session, Weights};

    #[test]
    fn a_winner_is_clearly_faster_and_has_the_same_bits() {
        let verdict = |micros: [u64; 4], bits: [u64; 4]| {
            let result = |it: usize| (Duration::from_micros(micros[it]), bits[it], VERDICTS[it].1);
            winner(&[0, 1, 2, 3].map(result))
        };
        assert_eq!(verdict([100, 95, 100, 300], [7; 4]), None);
        assert_eq!(verdict([100, 80, 100, 50], [7; 4]), Some(TileSize::Large));
        assert_eq!(
            verdict([100, 80, 100, 50], [7, 7, 7, 8]),
            Some(TileSize::Small)
        );
    }

    /// Two steps of a layer. With a folder, every class is timed between them.
    fn train(device: &Device, folder: Option<&Path>) -> Result<(Weights, Device)> {
        let device = folder.map_or(device.clone(), |it| device.tuned(it));
        let mut graph = Graph::new(1, 0);
        let sequences = graph.sequences(70);
        let x = graph.vectors(sequences, 400)?;
        let layer = Linear::new(36).activation(Activation::Gelu).dropout(0.1);
        let logits = layer.apply(&mut graph, "layer", x)?;
        graph.cross_entropy(logits, 0.0)?;
        let batch = Batch::new(1)
            .lengths(sequences, [70])
            .labels((0..70).map(|it| it % 36));
        let batch = batch.values(x, noise(0, 70 * 400));
        let mut session = Session::new(&device, graph)?;
        session.train(&batch, &AdamW::default())?;
        let gpu = device.gpu().unwrap();
        while gpu
            .tuner
            .as_ref()
            .and_then(|it| it.judge_heaviest(gpu))
            .is_some()
        {}
        session.train(&batch, &AdamW::default())?;
        Ok((session.weights().block_on()?, device))
    }

    #[test]
    #[ignore = "needs a GPU adapter"]
    fn no_state_of_the_cache_changes_a_result() -> Result<()> {
        let device = Device::open(&DeviceChoice::Gpu, &Default::default()).block_on()?;
        let (expected, _) = train(&device, None)?;
        let folder = tempfile::tempdir().unwrap();
        let missing = folder.path().join("not yet");
        let (found, tuned) = train(&device, Some(&missing))?;
        assert!(found == expected);
        let file = &tuned.gpu().unwrap().tuner.as_ref().unwrap().file;
        let saved = fs::read_to_string(file).unwrap();
        let classes = Vec::from_iter(saved.lines().map(|it| it.split_once(' ').unwrap().1));
        assert_eq!(
            classes,
            [
                "+= vec4fᵀ vec4f [1, 64, 512, 128]",
                "= vec4f vec4fᵀ [1, 128, 64, 512]"
            ]
        );

        for (word, verdict) in VERDICTS {
            let forged = format!("{word} {}\nhuge\n\n{word} {}\n", classes[0], classes[1]);
            fs::write(file, &forged).unwrap();
            let (found, tuned) = train(&device, Some(&missing))?;
            assert!(found == expected, "{word}");
            // Both were taken from the file, and neither was timed again.
            let records = tuned.gpu().unwrap().kernels.tuning.records().unwrap();
            assert!(records.used.values().all(|it| it.verdict == Some(verdict)));
            assert_eq!(fs::read_to_string(file).unwrap(), forged);
        }
        // A file cannot be a folder.
        assert!(train(&device, Some(file))?.0 == expected);
        Ok(())
    }
}
