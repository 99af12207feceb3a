//! A dense table so large that its unused rows sleep. Nothing but the time may show that.

use wgpu_attn::nn::Embedding;
use wgpu_attn::{
    AdamW, Batch, Device, FutureExt, Graph, Ids, Init, Precision, Result, Sequences, Session,
    Tensor, Tier, Weights,
};

use crate::fixture::assert_close;
use crate::suite::{On, Outcome, Suite};

const ROWS: usize = 1 << 16;
const WIDTH: usize = 4;

pub fn add(suite: &mut Suite) {
    suite.add(
        "tables::every_row_follows_adamw",
        On::All,
        every_row_follows_adamw,
    );
    suite.add(
        "tables::pauses_change_no_bit",
        On::F32,
        pauses_change_no_bit,
    );
    suite.add(
        "tables::a_skipped_update_decays_nothing",
        On::Only(Tier::F16),
        a_skipped_update_decays_nothing,
    );
    suite.add("tables::tied::no_row_sleeps", On::Cpu, |device| {
        let Tied { mut session, first } = Tied::new(device, ROWS, WIDTH)?;
        session.update(&AdamW {
            weight_decay: 0.0,
            ..AdamW::new(0.5)
        })?;
        // Adam's first step is the learning rate, against the gradient's sign.
        let last = (ROWS - 1) * WIDTH;
        let moved =
            Vec::from_iter((0..WIDTH).map(|at| first[last + at] - 0.5 * first[at].signum()));
        let table = &session.weights().block_on()?["table.weight"].values;
        assert_close("a row that no id chose", &table[last..], &moved, 1e-5);
        Ok(())
    });
    suite.add("tables::tied::in_shards", On::Cpu, |device| {
        Tied::new(device, (1 << 15) + 3, 1 << 10)?;
        Ok(())
    });
}

/// A table that is also the output layer, after the backward of the last id's logit for id 0.
struct Tied {
    session: Session,
    first: Vec<f32>,
}

impl Tied {
    /// That logit is the product of the two rows, so it checks that each is the other's gradient.
    fn new(device: &Device, rows: usize, width: usize) -> Result<Self> {
        let mut graph = Graph::new(1, 0);
        let sequences = graph.sequences(1);
        let (ids, table) = (
            graph.ids(sequences)?,
            Embedding::new(rows, width).init(Init::Uniform(1.0)),
        );
        let x = table.apply(&mut graph, "table", ids)?;
        let logits = table.logits(&mut graph, "table", x)?;
        let logit = graph.slice(logits, rows - 1..rows)?;
        let upstream = graph.upstream(logit)?;
        let mut session = Session::new(device, graph)?;
        let batch = Batch::new(1).lengths(sequences, [1]).ids(ids, [0]);
        session.backward(&batch.values(upstream, vec![1.0]))?;

        let values = |mut all: Weights| all.remove("table.weight").unwrap().values;
        let first = values(session.weights().block_on()?);
        let gradient = values(session.gradients().block_on()?);
        let last = (rows - 1) * width;
        assert_eq!(gradient[..width], first[last..]);
        assert_eq!(gradient[last..], first[..width]);
        Ok(Self { session, first })
    }
}

/// The logits are a row of the table, plus an input.
struct Lookup {
    session: Session,
    sequences: Sequences,
    ids: Ids,
    offset: Tensor,
    logits: Tensor,
}

impl Lookup {
    fn new(device: &Device) -> Result<Self> {
        let mut graph = Graph::new(1, 0);
        let sequences = graph.sequences(1);
        let (ids, offset) = (graph.ids(sequences)?, graph.vectors(sequences, WIDTH)?);
        let row = Embedding::new(ROWS, WIDTH).apply(&mut graph, "table", ids)?;
        let logits = graph.add(row, offset)?;
        graph.cross_entropy(logits, 0.0)?;
        let session = Session::new(device, graph)?;
        Ok(Self {
            session,
            sequences,
            ids,
            offset,
            logits,
        })
    }

    fn batch(&self, row: usize, offset: f32) -> Batch<'static> {
        let batch = Batch::new(1).lengths(self.sequences, [1]).labels([0]);
        (batch.ids(self.ids, [row as u32])).values(self.offset, vec![offset; WIDTH])
    }

    fn train(&mut self, step: usize) -> Result<()> {
        self.session
            .train(&self.batch(row_of(step), 0.0), &optimiser(step))
    }

    fn look_up(&mut self, row: usize) -> Result<Vec<f32>> {
        self.session.forward(&self.batch(row, 0.0))?;
        self.session.read(self.logits).block_on()
    }

    fn table(&mut self) -> Result<Vec<f32>> {
        Ok(self.session.weights().block_on()?["table.weight"]
            .values
            .clone())
    }
}

/// A new row every third step.
fn row_of(step: usize) -> usize {
    step / 3 * 1000
}

fn optimiser(step: usize) -> AdamW {
    AdamW {
        learning_rate: 0.01 + 0.001 * step as f32,
        weight_decay: 0.5,
        ..AdamW::default()
    }
}

/// By the definition, in f64.
fn trained(first: &[f32], row: usize, steps: usize) -> Vec<f32> {
    let mut weights = Vec::from_iter(first[row * WIDTH..][..WIDTH].iter().copied().map(f64::from));
    let mut moments = [[0.0; 2]; WIDTH];
    for step in 0..steps {
        let (rate, count) = (f64::from(optimiser(step).learning_rate), step as i32 + 1);
        let total: f64 = weights.iter().map(|it| it.exp()).sum();
        for (class, (weight, [mean, square])) in weights.iter_mut().zip(&mut moments).enumerate() {
            let gradient =
                (weight.exp() / total - f64::from(class == 0)) * f64::from(row == row_of(step));
            *mean = 0.9 * *mean + 0.1 * gradient;
            *square = 0.999 * *square + 0.001 * gradient * gradient;
            let size = f64::sqrt(*square / (1.0 - 0.999_f64.powi(count))) + 1e-8;
            *weight =
                *weight * (1.0 - 0.5 * rate) - rate * *mean / (1.0 - 0.9_f64.powi(count)) / size;
        }
    }
    weights.into_iter().map(|it| it as f32).collect()
}

fn every_row_follows_adamw(device: &Device) -> Outcome {
    let mut model = Lookup::new(device)?;
    let first = model.table()?;
    (0..45).try_for_each(|step| model.train(step))?;
    assert_close(
        "a row that wakes",
        &model.look_up(7)?,
        &trained(&first, 7, 45),
        1e-5,
    );
    (45..70).try_for_each(|step| model.train(step))?;
    let table = model.table()?;
    for row in [0, 7, 8, 1000, 11_000, 23_000, ROWS - 1] {
        let name = format!("row {row}");
        assert_close(
            &name,
            &table[row * WIDTH..][..WIDTH],
            &trained(&first, row, 70),
            1e-5,
        );
    }
    Ok(())
}

fn pauses_change_no_bit(device: &Device) -> Outcome {
    let [mut unbroken, mut before, mut after] = [(); 3].map(|()| Lookup::new(device).unwrap());
    (0..40).try_for_each(|step| unbroken.train(step))?;
    for step in 0..13 {
        before.train(step)?;
        before.look_up(step + 1)?;
    }
    // The decay that this table owes must not be charged to the restored rows.
    after.train(50)?;
    after.session.restore(before.session.state().block_on()?)?;
    (13..40).try_for_each(|step| after.train(step))?;
    assert!(after.table()? == unbroken.table()?);
    Ok(())
}

fn a_skipped_update_decays_nothing(device: &Device) -> Outcome {
    assert_eq!(device.precision(), Precision::F16);
    let mut model = Lookup::new(device)?;
    let first = model.table()?;
    model.train(0)?;
    model
        .session
        .train(&model.batch(0, f32::NAN), &optimiser(99))?;
    (1..3).try_for_each(|step| model.train(step))?;
    assert_close(
        "an unused row",
        &model.table()?[WIDTH..][..WIDTH],
        &trained(&first, 1, 3),
        1e-6,
    );
    Ok(())
}
