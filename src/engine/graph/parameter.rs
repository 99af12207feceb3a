//! Learned tensors: their names, their first values, and the flat buffers that hold them.

use std::collections::btree_map::Entry;
use std::ops::Range;

use super::{Graph, Storage};
use crate::engine::tensor::{Array, Group, Ids, Shape, Table, Tensor, Weights};
use crate::error::ensure;
use crate::seed::derive_seed;
use crate::{Error, Result};

/// How a parameter's first values are drawn. They depend only on the graph's seed and its name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Init {
    /// All the same.
    Constant(f32),
    /// Uniform between this bound and its negative.
    Uniform(f32),
    /// Normal around 0, with this standard deviation.
    Normal(f32),
}

impl Init {
    pub(crate) fn draw(self, seed: u64, len: usize) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(seed);
        match self {
            Self::Constant(value) => vec![value; len],
            Self::Uniform(bound) => (0..len)
                .map(|_| bound * (2.0 * random.f32() - 1.0))
                .collect(),
            Self::Normal(deviation) => {
                // Box and Muller's transform gives two at a time.
                let mut values = vec![0.0; len.next_multiple_of(2)];
                for pair in values.as_chunks_mut().0 {
                    let radius = deviation * (-2.0 * (1.0 - random.f32()).ln()).sqrt();
                    let (sin, cos) = (std::f32::consts::TAU * random.f32()).sin_cos();
                    *pair = [radius * cos, radius * sin];
                }
                values.truncate(len);
                values
            }
        }
    }
}

/// What a layer asks for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ParameterSpec {
    /// Arrays stacked along their first axis, so that one matmul serves several layers.
    pub parts: Vec<(String, Vec<usize>)>,
    pub init: Init,
    /// Whether an update leaves alone the rows that no id chose.
    pub sparse: bool,
    /// Of an array that is too large for one tensor, the rows that this one holds. Its shards are
    /// asked for in order.
    pub shard: Option<Range<usize>>,
}

#[derive(Debug)]
pub(crate) struct Parameter {
    pub spec: ParameterSpec,
    pub tensor: Tensor,
    pub gradient: Tensor,
    /// AdamW's running means of the gradient and of its square.
    pub moments: [Tensor; 2],
    pub looked_up_by: Vec<Ids>,
    /// What its learning rate is multiplied by, unless it is frozen.
    pub rate: Option<f32>,
}

impl Parameter {
    pub fn first_values(&self, seed: u64) -> Vec<f32> {
        let draw = |(name, shape): &(String, Vec<usize>)| {
            let seed = name.bytes().map(u64::from).fold(seed, derive_seed);
            match &self.spec.shard {
                Some(rows) => self
                    .spec
                    .init
                    .draw(derive_seed(seed, rows.start as u64), rows.len() * shape[1]),
                None => self.spec.init.draw(seed, shape.iter().product()),
            }
        };
        let mut parts = self.spec.parts.iter().map(draw);
        let mut values = parts.next().unwrap_or_default();
        values.extend(parts.flatten());
        values
    }

    /// Takes its parts out of `weights`, where their names start with `prefix`.
    pub fn take_from(&self, weights: &mut Weights, prefix: &str) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        for (name, shape) in &self.spec.parts {
            let name = format!("{prefix}{name}");
            let absent = || Error::Invalid(format!("the tensor `{name}` is missing"));
            let mut array = weights.remove(&name).ok_or_else(absent)?;
            ensure!(
                array.shape == *shape && array.values.len() == shape.iter().product::<usize>(),
                "the tensor `{name}` is {:?} with {} values, and the model needs {shape:?}",
                array.shape,
                array.values.len()
            );
            if let Some(rows) = &self.spec.shard {
                values = array.values[rows.start * shape[1]..rows.end * shape[1]].to_vec();
                weights.extend((rows.end < shape[0]).then_some((name, array)));
                break;
            }
            match values.is_empty() {
                true => values = array.values,
                false => values.append(&mut array.values),
            }
        }
        Ok(values)
    }

    /// The reverse of [`Self::take_from`].
    pub fn put_into(&self, weights: &mut Weights, prefix: &str, mut values: Vec<f32>) {
        for (name, shape) in self.spec.parts.iter().cloned() {
            let rest = values.split_off(values.len().min(shape.iter().product()));
            match weights.entry(format!("{prefix}{name}")) {
                Entry::Occupied(earlier_shards) => earlier_shards.into_mut().values.extend(values),
                Entry::Vacant(entry) => drop(entry.insert(Array { shape, values })),
            }
            values = rest;
        }
    }
}

impl Graph {
    /// A learned vector or matrix. Asking for a name again gives the same one.
    pub fn parameter(&mut self, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
        self.parameter_from(ParameterSpec {
            parts: vec![(name.into(), shape.into())],
            init,
            sparse: false,
            shard: None,
        })
    }

    /// The parameter that a tensor is, unless it is frozen.
    pub(crate) fn learned(&self, tensor: Tensor) -> Option<&Parameter> {
        (self.parameters.iter()).find(|it| it.tensor.id == tensor.id && it.rate.is_some())
    }

    pub(crate) fn parameter_from(&mut self, spec: ParameterSpec) -> Result<Tensor> {
        let (name, first) = &spec.parts[0];
        ensure!(
            (1..=2).contains(&first.len()) && !first.contains(&0),
            "the parameter `{name}` must be a vector or a matrix that is not empty, but it is {first:?}"
        );
        let shares_a_name = |other: &&Parameter| {
            let has = |name| other.spec.parts.iter().any(|part| part.0 == name);
            let is_another_shard = other.spec.parts == spec.parts
                && other.spec.shard.is_some()
                && spec.shard.is_some()
                && other.spec.shard != spec.shard;
            !is_another_shard && spec.parts.iter().any(|part| has(part.0.as_str()))
        };
        if let Some(known) = self.parameters.iter().find(shares_a_name) {
            ensure!(
                known.spec == spec,
                "the parameter `{name}` is used in two ways: as {:?} and as {spec:?}",
                known.spec
            );
            return Ok(known.tensor);
        }

        let stacked = (spec.parts.iter().map(|part| part.1[0])).fold(0, usize::saturating_add);
        let shape = match first[..] {
            [_, columns] => Shape::fixed(spec.shard.as_ref().map_or(stacked, Range::len), columns),
            _ => Shape::fixed(1, stacked),
        };
        let rate = self.rate_of(name);
        let [tensor, gradient, first, second] = [(); 4].map(|()| self.tensor(shape));
        self.slots[tensor.id].needs_gradient = rate.is_some();
        self.parameters.push(Parameter {
            spec,
            tensor,
            gradient,
            moments: [first, second],
            looked_up_by: Vec::new(),
            rate,
        });
        Ok(tensor)
    }

    pub(crate) fn first_weights(&self) -> Weights {
        let mut weights = Weights::new();
        for parameter in &self.parameters {
            parameter.put_into(&mut weights, "", parameter.first_values(self.seed));
        }
        weights
    }

    /// Notes that `ids` choose rows of `table`.
    pub(crate) fn note_lookup(&mut self, table: Tensor, ids: Ids) {
        let mut parameters = self.parameters.iter_mut();
        if let Some(parameter) = parameters.find(|it| it.tensor.id == table.id) {
            parameter.looked_up_by.push(ids);
        }
    }

    /// Lays the parameters out in flat buffers of up to `longest` elements, so that an update takes
    /// few dispatches. Only those with one rate share a buffer. A [`Table`], or a parameter that is
    /// longer, has buffers to itself. It also returns the number of each table's parameter.
    pub(crate) fn group_parameters(
        &mut self,
        longest: usize,
        alignment: usize,
    ) -> (Vec<Group>, Vec<usize>) {
        const DENSE_WIDTH: usize = 256;
        let (mut groups, mut tables) = (Vec::new(), Vec::new());
        let mut runs: Vec<(usize, Vec<(usize, usize)>)> = Vec::new();
        for index in 0..self.parameters.len() {
            let parameter = &self.parameters[index];
            if self.is_table(parameter) {
                groups.push(self.group(parameter.tensor.shape, &[(index, 0)], Some(tables.len())));
                tables.push(index);
                continue;
            }
            let len = parameter
                .tensor
                .shape
                .capacity()
                .next_multiple_of(alignment);
            let has_its_rate =
                |members: &[(usize, usize)]| self.parameters[members[0].0].rate == parameter.rate;
            match runs.iter_mut().rfind(|(_, members)| has_its_rate(members)) {
                Some((end, members)) if *end + len + DENSE_WIDTH <= longest => {
                    members.push((index, *end));
                    *end += len;
                }
                _ => runs.push((len, vec![(index, 0)])),
            }
        }
        for (len, members) in runs {
            let shape = Shape::fixed(len.div_ceil(DENSE_WIDTH), DENSE_WIDTH);
            groups.push(self.group(shape, &members, None));
        }
        (groups, tables)
    }

    /// Whether it learns, and its update can leave out the rows that no id chose.
    fn is_table(&self, parameter: &Parameter) -> bool {
        let is_only_looked_up = || {
            let inputs = self.ops.iter().flat_map(|op| op.inputs());
            let uses = inputs.chain(self.seeds.iter().map(|(output, _)| *output));
            uses.filter(|it| it.id == parameter.tensor.id).count() == parameter.looked_up_by.len()
        };
        let is_large = parameter.tensor.shape.capacity() >= Table::LEAST_SLEEPING;
        parameter.rate.is_some() && (parameter.spec.sparse || is_large && is_only_looked_up())
    }

    /// `members` pairs a parameter with its first element.
    fn group(&mut self, shape: Shape, members: &[(usize, usize)], table: Option<usize>) -> Group {
        let flats = [(); 4].map(|()| self.tensor(shape));
        for &(index, start) in members {
            let it = &self.parameters[index];
            let parts = [it.tensor, it.gradient, it.moments[0], it.moments[1]];
            for (part, flat) in parts.into_iter().zip(flats) {
                self.slots[part.id].storage = Storage::Part { of: flat.id, start };
            }
        }
        let [weights, gradient, first, second] = flats;
        let member = &self.parameters[members[0].0];
        Group {
            weights,
            gradient,
            moments: [first, second],
            table,
            is_sparse: member.spec.sparse,
            rate: member.rate,
        }
    }
}
