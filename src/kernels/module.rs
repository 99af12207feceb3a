//! Links one shader, or several that do not depend on each other, into the WGSL of one dispatch.

use std::collections::HashSet;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};

use super::Kernels;
use super::region::{Binding, Region};
use super::shader::{Memory, Shader};
use crate::{Error, Result};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$((concat!($name, ".wgsl"), include_str!(concat!("../../shaders/", $name, ".wgsl")))),*]
    };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let sources = embed![
        "adamw",
        "add",
        "attention",
        "attention_d_bias",
        "attention_d_key_value",
        "attention_d_query",
        "attention_rotary",
        "bias_gradient",
        "binary_cross_entropy",
        "combine_heads",
        "cross_entropy",
        "diagonal_sums",
        "dropout",
        "gated",
        "gather",
        "gradient_norm",
        "late_decay",
        "layer_norm",
        "layer_norm_d_input",
        "layer_norm_d_parameters",
        "matmul",
        "receipt",
        "softmax",
        "softmax_backward",
        "split_heads",
        "squared_error",
        "sum_slices",
        "lib/activation",
        "lib/attention",
        "lib/control",
        "lib/custom",
        "lib/epilogue",
        "lib/lanes",
        "lib/module",
        "lib/pointwise_loss",
        "lib/prelude",
        "lib/quads",
        "lib/random",
        "lib/rows",
        "lib/scores",
        "lib/streaming",
        "lib/tile",
        "lib/tile_cooperative",
        "lib/tile_registers",
    ];
    let mut syntax = SyntaxConfig::builder();
    syntax.line_statement_prefix("#").line_comment_prefix("##");
    let mut templates = Environment::new();
    templates.set_syntax(syntax.build().expect("the prefixes differ"));
    templates.set_loader(move |name| {
        let found = sources.iter().find(|(known, _)| *known == name);
        Ok(found.map(|(_, source)| source.to_string()))
    });
    templates
});

/// The most shaders in one module. More would save little, and each combination is compiled.
const MOST_SHADERS: usize = 4;

/// Shaders that run side by side, each on its own workgroups.
#[derive(Debug, Clone)]
pub(super) struct Module {
    pub shaders: Vec<Shader>,
    /// A region that several bind alike is here once.
    pub buffers: Vec<Binding>,
    /// A workgroup runs only one of the shaders, so arrays of one name share their room.
    memory: Vec<Memory>,
}

impl Module {
    pub fn new(shaders: Vec<Shader>) -> Self {
        let (mut buffers, mut memory) = (Vec::<Binding>::new(), Vec::<Memory>::new());
        for binding in shaders.iter().flat_map(Shader::all_bindings) {
            if !buffers.iter().any(|known| known.is_like(&binding)) {
                buffers.push(binding);
            }
        }
        for array in shaders.iter().flat_map(|it| &it.memory) {
            match memory.iter_mut().find(|known| known.name == array.name) {
                Some(known) => known.len = known.len.max(array.len),
                None => memory.push(*array),
            }
        }
        Self {
            shaders,
            buffers,
            memory,
        }
    }

    /// This with `next`, if neither needs the other's results and the device can take them together.
    pub fn join(&self, next: &Self, limits: &wgpu::Limits) -> Option<Self> {
        let clashes = |ours: &Binding| next.buffers.iter().any(|it| it.clashes_with(ours));
        let stand_alone = self.is_custom() || next.is_custom();
        if stand_alone || self.threads() != next.threads() || self.buffers.iter().any(clashes) {
            return None;
        }
        let joined = Self::new([&self.shaders[..], &next.shaders].concat());
        let bindings = joined.buffers.len() + usize::from(joined.has_table());
        let fits = joined.shaders.len() <= MOST_SHADERS
            && bindings <= limits.max_storage_buffers_per_shader_stage as usize
            && joined.memory_bytes() <= limits.max_compute_workgroup_storage_size as usize;
        fits.then_some(joined)
    }

    pub fn threads(&self) -> usize {
        self.shaders[0].threads
    }

    pub fn has_table(&self) -> bool {
        self.shaders.iter().any(|it| it.has_table)
    }

    /// Whether it has a user's WGSL.
    pub fn is_custom(&self) -> bool {
        self.shaders.iter().any(|it| it.custom_source().is_some())
    }

    /// Whether it uses cooperative matrices.
    pub fn cooperates(&self) -> bool {
        self.shaders.iter().any(|it| it.has("fragment"))
    }

    fn memory_bytes(&self) -> usize {
        self.memory.iter().map(Memory::bytes).sum()
    }

    /// The name that debuggers and drivers' statistics show.
    pub fn label(&self) -> String {
        let names = Vec::from_iter(self.shaders.iter().map(Shader::label));
        let (threads, bytes) = (self.threads(), self.memory_bytes());
        format!("{}, {threads} threads, {bytes} bytes", names.join(" + "))
    }

    fn slot(&self, binding: &Binding) -> usize {
        let slot = self.buffers.iter().position(|it| it.is_like(binding));
        slot.expect("every binding is among the buffers")
    }

    /// Equal for two modules exactly when their WGSL is.
    pub fn identity(&self) -> String {
        let describe = |shader: &Shader| {
            let access = |it: Binding| (it.name, it.region.element, it.writable, self.slot(&it));
            let bindings = Vec::from_iter(shader.all_bindings().map(access));
            let Shader {
                name,
                threads,
                constants,
                bindings: _,
                memory,
                structs,
                has_table,
            } = shader;
            format!("{name}{threads}{constants:?}{bindings:?}{memory:?}{structs:?}{has_table}")
        };
        self.shaders.iter().map(describe).collect()
    }

    pub fn wgsl(&self, kernels: &Kernels) -> Result<String> {
        if let Some(source) = self.shaders[0].custom_source() {
            // It comes first, so that the compiler's line numbers are the user's.
            let frame = render("lib/custom", &self.values_of(&self.shaders[0], false))?;
            return Ok(format!("{source}\n{frame}"));
        }
        let by_subgroup = self.cooperates() || self.shaders.iter().any(|it| it.has("lanes"));
        let subgroups = by_subgroup && kernels.uses_subgroups();
        let suffix = |part: usize| match part {
            0 => String::new(),
            _ => format!("_part{part}"),
        };
        let buffer =
            |it: &Binding| context! { element => it.region.element, access => it.access() };
        let array =
            |it: &Memory| context! { name => it.name, element => it.element, len => it.len };
        let mut structs = Vec::from_iter(self.shaders.iter().flat_map(|it| it.structs.clone()));
        structs.sort();
        structs.dedup();
        let shared = context! {
            threads => self.threads(),
            suffixes => Value::from_iter((0..self.shaders.len()).map(suffix)),
            structs => Value::from_iter(structs),
            buffers => Value::from_iter(self.buffers.iter().map(buffer)),
            memory => Value::from_iter(self.memory.iter().map(array)),
            table => self.has_table(),
            subgroups => subgroups,
            cooperates => self.cooperates(),
            halves => self.cooperates() || self.buffers.iter().any(|it| it.region.is_halves()),
        };
        let mut wgsl = render("lib/module", &shared)?;
        for (part, shader) in self.shaders.iter().enumerate() {
            let values = self.values_of(shader, subgroups);
            let source = render("lib/prelude", &values)? + &render(shader.name, &values)?;
            wgsl += &set_apart(&source, &suffix(part));
        }
        Ok(wgsl)
    }

    /// What a shader's templates can name.
    fn values_of(&self, shader: &Shader, subgroups: bool) -> Value {
        let array = |binding: &Binding| format!("buffer{}", self.slot(binding));
        let describe = |it: &Binding| {
            let Region { element, .. } = it.region;
            let twin = it.twin().as_ref().map(array);
            context! { name => it.name, element => element, access => it.access(), array => array(it), twin => twin }
        };
        let buffers = shader.bindings.iter().map(|it| (it.name, describe(it)));
        let general = [
            ("buffers", shader.bindings.iter().map(describe).collect()),
            ("threads", shader.threads.into()),
            ("table", shader.has_table.into()),
            ("subgroups", subgroups.into()),
        ];
        Value::from_pairs((shader.constants.iter().cloned().chain(buffers)).chain(general))
    }
}

fn render(name: &str, values: &Value) -> Result<String> {
    let template = TEMPLATES.get_template(&format!("{name}.wgsl"));
    (template.and_then(|it| it.render(values.clone())))
        .map_err(|error| Error::Device(format!("{name}: {error:#}")))
}

/// WGSL has no namespaces, so this adds `suffix` to every name that a shader declares at its top
/// level, and leads `params` to its own.
fn set_apart(source: &str, suffix: &str) -> String {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let declared = source.lines().filter_map(|line| {
        let (keyword, rest) = line.split_once(' ')?;
        let declares = ["alias", "const", "fn", "struct"].contains(&keyword);
        rest.split(|it| !is_in_name(it)).next().filter(|_| declares)
    });
    let declared = HashSet::<&str>::from_iter(declared);
    let mut renamed = String::new();
    for piece in source.split_inclusive(|it| !is_in_name(it)) {
        let name = piece.trim_end_matches(|it| !is_in_name(it));
        let [prefix, suffix] = match name {
            "params" => ["all_params.", suffix],
            _ if declared.contains(name) => ["", suffix],
            _ => ["", ""],
        };
        renamed.extend([prefix, name, suffix, &piece[name.len()..]]);
    }
    renamed
}
