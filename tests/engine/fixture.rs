//! PyTorch's results, as `scripts/make_fixtures.py` stored them, and the comparison with ours.

use std::collections::HashMap;
use std::path::Path;

use safetensors::{Dtype, SafeTensors};
use wgpu_attn::check::Comparison;
use wgpu_attn::{Array, Implementation, Weights};

/// The relative error allowed to f32 against PyTorch's f64.
pub const TOLERANCE: f32 = 1e-5;

/// Both ways to compute attention, by their names in a test's.
pub const IMPLEMENTATIONS: [(&str, Implementation); 2] = [
    ("fused", Implementation::Fused),
    ("unfused", Implementation::Unfused),
];

/// The bytes of a file in `tests/fixtures`.
pub fn read(file: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::read(folder.join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}

/// The arrays of a safetensors file.
pub fn decode(bytes: &[u8]) -> Weights {
    let tensors = SafeTensors::deserialize(bytes).unwrap().tensors();
    let arrays = tensors.into_iter().map(|(name, view)| {
        assert_eq!(view.dtype(), Dtype::F32, "{name}");
        let shape = view.shape().to_vec();
        let values = bytemuck::pod_collect_to_vec(view.data());
        (name, Array { shape, values })
    });
    arrays.collect()
}

/// One case's arrays by name. A name such as `gradients/layer.bias` is that of a group's member.
pub struct Fixture {
    arrays: Weights,
    pub metadata: HashMap<String, String>,
}

impl Fixture {
    pub fn load(case: &str) -> Self {
        let bytes = read(&format!("{case}.safetensors"));
        let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
        Self {
            arrays: decode(&bytes),
            metadata: header.metadata().clone().unwrap_or_default(),
        }
    }

    pub fn array(&self, name: &str) -> &Array {
        (self.arrays.get(name)).unwrap_or_else(|| panic!("the fixture has no `{name}`"))
    }

    pub fn scalar(&self, name: &str) -> f32 {
        self.array(name).values[0]
    }

    /// Lengths, ids or labels, which are stored as f32 like the rest.
    pub fn integers(&self, name: &str) -> Vec<usize> {
        let values = &self.array(name).values;
        values.iter().map(|value| *value as usize).collect()
    }

    /// A group's arrays, by their names within it.
    pub fn group(&self, group: &str) -> Weights {
        let member = |(name, array): (&String, &Array)| {
            let name = name.strip_prefix(group)?.strip_prefix('/')?;
            Some((name.into(), array.clone()))
        };
        self.arrays.iter().filter_map(member).collect()
    }

    #[track_caller]
    pub fn assert_matches(&self, name: &str, found: &[f32]) {
        assert_close(name, found, &self.array(name).values, TOLERANCE);
    }

    /// Compares every parameter after the last step.
    pub fn assert_trained_parameters(&self, found: &Weights) {
        assert_same_shapes(found, &self.group("trained_parameters"));
        // A key bias's gradient is all rounding noise, which Adam makes into steps. They change
        // no output.
        for (name, array) in found.iter().filter(|it| !it.0.ends_with(".key.bias")) {
            self.assert_matches(&format!("trained_parameters/{name}"), &array.values);
        }
    }

    /// Compares the gradient of every parameter.
    pub fn assert_gradients(&self, found: &Weights) {
        let expected = self.group("gradients");
        assert_same_shapes(found, &expected);
        for name in expected.keys() {
            // A key bias adds the same to all of a query's scores, so its true gradient is 0, and
            // no error is small relative to that. It is measured together with the query bias's.
            let values = |of: &Weights| match name.strip_suffix(".key.bias") {
                Some(layer) => {
                    let query_bias = &of[&format!("{layer}.query.bias")];
                    [&of[name].values[..], &query_bias.values].concat()
                }
                None => of[name].values.clone(),
            };
            let label = format!("gradients/{name}");
            assert_close(&label, &values(found), &values(&expected), TOLERANCE);
        }
    }
}

/// Fails unless both have the same names, and each name the same shape.
#[track_caller]
pub fn assert_same_shapes(found: &Weights, expected: &Weights) {
    fn shapes(of: &Weights) -> Vec<(&String, &Vec<usize>)> {
        of.iter().map(|(name, it)| (name, &it.shape)).collect()
    }
    assert_eq!(shapes(found), shapes(expected));
}

/// Fails unless `‖found - expected‖ ≤ tolerance · ‖expected‖`, with equal lengths and all values finite.
#[track_caller]
pub fn assert_close(name: &str, found: &[f32], expected: &[f32], tolerance: f32) {
    let comparison = Comparison::new(found, expected, tolerance);
    assert!(
        comparison.passed,
        "{name}: {comparison:?}, starting {:?} against {:?}",
        &found[..found.len().min(6)],
        &expected[..expected.len().min(6)]
    );
}
