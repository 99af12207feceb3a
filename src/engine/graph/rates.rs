//! Which parameters learn, and how fast.

use super::Graph;
use crate::Result;
use crate::error::ensure;

impl Graph {
    /// Leaves unchanged all parameters whose names start with `prefix`. They get no gradient and no
    /// optimiser state, and the backward stops where nothing below it learns.
    ///
    /// Call it before or after adding them. Making the session fails if no name starts so.
    pub fn freeze(&mut self, prefix: &str) {
        self.rates.push((prefix.into(), None));
    }

    /// Multiplies the learning rate of the parameters that [`Self::freeze`] would choose. Where
    /// several prefixes fit a name, here or there, the last one counts.
    pub fn scale_learning_rate(&mut self, prefix: &str, factor: f32) {
        self.rates.push((prefix.into(), Some(factor)));
    }

    pub(crate) fn rate_of(&self, name: &str) -> Option<f32> {
        let rule = (self.rates.iter()).rfind(|(prefix, _)| name.starts_with(prefix));
        rule.map_or(Some(1.0), |(_, rate)| *rate)
    }

    /// Once the forward is complete: gives each parameter the rate that all the rules come to.
    pub(crate) fn settle_rates(&mut self) -> Result<()> {
        self.check_rules()?;
        for index in 0..self.parameters.len() {
            let parameter = &self.parameters[index];
            let name = &parameter.spec.parts[0].0;
            let rate = self.rate_of(name);
            ensure!(
                (parameter.spec.parts.iter()).all(|part| self.rate_of(&part.0) == rate),
                "the parameter `{name}` is stacked with others of its layer, so all must learn at one rate"
            );
            // The ops that use it have taken it for a constant.
            ensure!(
                rate.is_none() || parameter.rate.is_some(),
                "scale_learning_rate: `{name}` was frozen when it was added; give it its rate before that"
            );
            self.parameters[index].rate = rate;
        }
        self.mark_gradients();
        Ok(())
    }

    fn check_rules(&self) -> Result<()> {
        let names = || (self.parameters.iter().flat_map(|it| &it.spec.parts)).map(|part| &part.0);
        for (prefix, rate) in &self.rates {
            let method = rate.map_or("freeze", |_| "scale_learning_rate");
            let shared = |name: &&String| {
                let pairs = name.bytes().zip(prefix.bytes());
                pairs.take_while(|(ours, theirs)| ours == theirs).count()
            };
            ensure!(
                names().any(|name| name.starts_with(prefix)),
                "{method}: no parameter's name starts with {prefix:?}; {}",
                (names().rev().max_by_key(shared))
                    .map_or("the graph has none".into(), |it| format!(
                        "the nearest is {it:?}"
                    ))
            );
            let factor = rate.unwrap_or(0.0);
            ensure!(
                (0.0..=f32::MAX).contains(&factor),
                "{method}: the factor for {prefix:?} must be a number that is not negative, but it is {factor}"
            );
        }
        Ok(())
    }

    /// A tensor needs a gradient if it learns or is watched, or follows from one that does.
    fn mark_gradients(&mut self) {
        for (id, slot) in self.slots.iter_mut().enumerate() {
            slot.needs_gradient = self.watched.contains(&id);
        }
        for parameter in &self.parameters {
            self.slots[parameter.tensor.id].needs_gradient |= parameter.rate.is_some();
        }
        for op in &self.ops {
            let follows = op
                .inputs()
                .iter()
                .any(|it| self.slots[it.id].needs_gradient);
            for output in op.outputs() {
                self.slots[output.id].needs_gradient |= follows;
            }
        }
    }
}
