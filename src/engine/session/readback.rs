//! What a session can be asked for. Each method waits for the steps that are queued.

use super::executor::Pending;
use super::{Session, check_all_taken};
use crate::engine::graph::{Control, Parameter, Storage};
use crate::engine::tensor::{Array, Place, Table, Tensor, Weights};
use crate::error::ensure;
use crate::{Error, Result};

/// How well the labelled batches of some stretch were classified.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Metrics {
    /// How many rows the graph's first loss scored.
    pub examples: usize,
    /// The sum of each loss's mean. Label smoothing and weights count only in training steps.
    pub loss: f64,
    /// The share of those rows that were right: whose class had the highest logit, or under binary
    /// cross-entropy whose logits all had the right sign. Under squared error it is 0.
    pub accuracy: f64,
}

/// The prefixes of AdamW's moments in a [`Session::state`].
const MOMENTS: [&str; 2] = ["optimiser.first_moment.", "optimiser.second_moment."];
/// The name there of the counters and the loss scale, whose bits are stored as if they were f32.
const CONTROL: &str = "optimiser.control";

impl Session {
    /// The values that a [kept](crate::Graph::keep) tensor had in the last step, row by row.
    pub async fn read(&mut self, tensor: Tensor) -> Result<Vec<f32>> {
        self.start_reading(tensor)?.finish().await
    }

    /// Like [`Self::read`], but later steps can be queued before the values have come.
    pub(crate) fn start_reading(&mut self, tensor: Tensor) -> Result<Pending> {
        self.graph.check_own(tensor.graph)?;
        ensure!(
            self.graph.slots[tensor.id].storage != Storage::Transient,
            "read: {tensor} is not kept; pass it to `Graph::keep` before making the session"
        );
        if self.graph.learned(tensor).is_some() {
            self.settle()?;
        }
        let len = self.sizes.len(tensor.shape);
        let place = self.plan.place(tensor);
        self.executor.start_reading(Place { len, ..place })
    }

    /// The gradient that a [watched](crate::Graph::watch) tensor has right after a backward.
    pub async fn read_gradient(&mut self, tensor: Tensor) -> Result<Vec<f32>> {
        self.graph.check_own(tensor.graph)?;
        ensure!(
            self.has_gradients,
            "read_gradient: the last step was not `Session::backward` or `Pass::backward`"
        );
        ensure!(
            self.graph.watched.contains(&tensor.id),
            "read_gradient: {tensor} is not watched; pass it to `Graph::watch` before using it"
        );
        let parameter = self.graph.learned(tensor);
        let gradient = (parameter.map(|it| it.gradient)).or(self.watched.get(&tensor.id).copied());
        let Some(gradient) = gradient else {
            // Nothing that the backward starts from depends on it.
            return Ok(vec![0.0; self.sizes.len(tensor.shape)]);
        };
        let scale = self.loss_scale().await?;
        let values = self.read(gradient).await?;
        Ok(values.into_iter().map(|value| value / scale).collect())
    }

    /// The parameters.
    pub async fn weights(&mut self) -> Result<Weights> {
        self.settle()?;
        self.finish().await?;
        self.collect("", |it| Some(it.tensor)).await
    }

    /// The gradients of the parameters that learn, summed over the backwards since the last update.
    pub async fn gradients(&mut self) -> Result<Weights> {
        self.check_trains()?;
        let scale = self.loss_scale().await?;
        let mut gradients = self
            .collect("", |it| it.rate.and(Some(it.gradient)))
            .await?;
        let values = gradients.values_mut().flat_map(|array| &mut array.values);
        values.for_each(|value| *value /= scale);
        Ok(gradients)
    }

    /// The metrics of all labelled batches since the last call. They add up on the device.
    pub async fn take_metrics(&mut self) -> Result<Metrics> {
        self.finish().await?;
        let mut metrics = Metrics {
            examples: 0,
            loss: 0.0,
            accuracy: 0.0,
        };
        for (loss, totals) in self.graph.totals.clone().into_iter().enumerate() {
            let (len, place) = (totals.shape.capacity(), self.plan.place(totals));
            let rows = self.executor.read(Place { len, ..place }).await?;
            self.write(totals, &vec![0.0; len])?;
            let examples = std::mem::take(&mut self.scored[loss]);
            let mean = |column| {
                let values = rows.iter().skip(column).step_by(2);
                values.map(|it| f64::from(*it)).sum::<f64>() / examples.max(1) as f64
            };
            metrics.loss += mean(0);
            if loss == 0 {
                (metrics.examples, metrics.accuracy) = (examples, mean(1));
            }
        }
        Ok(metrics)
    }

    /// The parameters with the optimiser's state, from which [`Self::restore`] continues bit for
    /// bit. Take it after an update.
    pub async fn state(&mut self) -> Result<Weights> {
        self.check_trains()?;
        let mut state = self.weights().await?;
        for (index, prefix) in MOMENTS.into_iter().enumerate() {
            state.append(
                &mut self
                    .collect(prefix, |it| it.rate.and(Some(it.moments[index])))
                    .await?,
            );
        }
        let mut values = self.read(self.graph.control).await?;
        values.push(f32::from_bits(self.backwards));
        let shape = vec![values.len()];
        state.insert(CONTROL.into(), Array { shape, values });
        Ok(state)
    }

    /// Continues from the [`Self::state`] of a session of the same graph. Gradients that no update
    /// has applied are dropped, and so are the moments of parameters that are frozen here.
    pub fn restore(&mut self, mut state: Weights) -> Result<()> {
        self.check_trains()?;
        let mut control = state.remove(CONTROL).unwrap_or_default().values;
        ensure!(
            control.len() == self.graph.control.width() + 1,
            "the tensor `{CONTROL}` is missing or misshapen"
        );
        let backwards = control.pop().map_or(0, f32::to_bits);
        let mut control = Control::from_values(&control);
        if !self.scales_loss {
            // The state may come from a run in f16.
            control.loss_scale = 1.0;
        }
        let control = bytemuck::cast_slice(&[control]).to_vec();
        let mut writes = vec![(self.graph.control, control)];
        for it in &self.graph.parameters {
            let parts = [
                ("", it.tensor),
                (MOMENTS[0], it.moments[0]),
                (MOMENTS[1], it.moments[1]),
            ];
            for &(prefix, tensor) in &parts[..if it.rate.is_some() { 3 } else { 1 }] {
                writes.push((tensor, it.take_from(&mut state, prefix)?));
            }
        }
        for (name, _) in self.graph.parameters.iter().flat_map(|it| &it.spec.parts) {
            state.retain(|left, _| !MOMENTS.iter().any(|it| left.strip_prefix(it) == Some(name)));
        }
        check_all_taken(&state)?;
        if std::mem::take(&mut self.awaits_update) {
            let learning = self.graph.parameters.iter().filter(|it| it.rate.is_some());
            writes
                .extend(learning.map(|it| (it.gradient, vec![0.0; it.gradient.shape.capacity()])));
            self.tables.iter_mut().for_each(Table::list_rows);
        }
        self.has_gradients = false;
        self.backwards = backwards;
        for table in &mut self.tables {
            let moments = self.graph.parameters[table.parameter].moments;
            let theirs = writes.iter().filter(|(tensor, _)| moments.contains(tensor));
            theirs.for_each(|(_, values)| table.restore(values));
        }
        (writes.into_iter()).try_for_each(|(tensor, values)| self.write(tensor, &values))
    }

    async fn collect(
        &mut self,
        prefix: &str,
        of: impl Fn(&Parameter) -> Option<Tensor>,
    ) -> Result<Weights> {
        let mut weights = Weights::new();
        for parameter in &self.graph.parameters {
            let Some(tensor) = of(parameter) else {
                continue;
            };
            let values = self.executor.read(self.plan.place(tensor)).await?;
            parameter.put_into(&mut weights, prefix, values);
        }
        Ok(weights)
    }

    /// What the loss is multiplied by, so that small gradients survive in f16. In f32 it is 1.
    pub async fn loss_scale(&mut self) -> Result<f32> {
        Ok(self.control().await?.loss_scale)
    }

    async fn control(&mut self) -> Result<Control> {
        Ok(Control::from_values(&self.read(self.graph.control).await?))
    }

    /// Waits for all steps so far. It fails if the device was lost, or training has diverged.
    pub async fn finish(&mut self) -> Result<()> {
        match self.control().await?.failed_at {
            0 => Ok(()),
            step => Err(Error::Diverged { step }),
        }
    }
}
