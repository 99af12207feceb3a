//! A kernel as the host describes it, and the WGSL that the description turns into.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};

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
        "attention_d_key_value",
        "attention_d_query",
        "combine_heads",
        "control",
        "cross_entropy",
        "dropout",
        "gather",
        "gradient_norm",
        "layer_norm",
        "layer_norm_d_input",
        "layer_norm_d_parameters",
        "matmul",
        "softmax",
        "softmax_backward",
        "split_heads",
        "sum_slices",
        "lib/activation",
        "lib/attention",
        "lib/lanes",
        "lib/prelude",
        "lib/quads",
        "lib/random",
        "lib/rows",
        "lib/scores",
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

/// A struct that the host and a shader both read. Define one with [`shared_struct`].
pub(crate) trait Shared: bytemuck::Pod {
    /// Its fields, in WGSL.
    fn fields() -> String;
}

/// A type that a [`Shared`] struct can hold.
pub(crate) trait Field {
    const WGSL: &'static str;
}

impl Field for u32 {
    const WGSL: &'static str = "u32";
}

impl Field for f32 {
    const WGSL: &'static str = "f32";
}

impl Field for [u32; 4] {
    const WGSL: &'static str = "vec4u";
}

/// Defines a struct once for Rust and WGSL. A field that WGSL would place elsewhere does not compile.
macro_rules! shared_struct {
    ($(#[$about:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_about:meta])* $field:ident: $kind:ty),* $(,)?
    }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_about])* pub $field: $kind),*
        }

        $(const _: () = assert!(std::mem::offset_of!($name, $field) % size_of::<$kind>() == 0);)*

        impl $crate::kernels::Shared for $name {
            fn fields() -> String {
                [$(stringify!($field), ": ", <$kind as $crate::kernels::Field>::WGSL, ", "),*].concat()
            }
        }
    };
}
pub(crate) use shared_struct;

/// A run of 4-byte elements in a buffer, starting where a binding may.
#[derive(Debug, Clone)]
pub(crate) struct Region {
    pub buffer: wgpu::Buffer,
    pub start: usize,
    pub len: usize,
    /// The WGSL type that it is an array of. `vec4f` needs rows that start on multiples of 4.
    pub element: &'static str,
}

impl Region {
    pub fn of(self, element: &'static str) -> Self {
        Self { element, ..self }
    }

    /// Read as `vec4f` if `aligned`, else as `f32`.
    pub fn in_quads_if(self, aligned: bool) -> Self {
        self.of(if aligned { "vec4f" } else { "f32" })
    }
}

#[derive(Debug, Clone)]
pub(super) struct Binding {
    pub name: &'static str,
    pub region: Region,
    pub writable: bool,
}

/// One file of `shaders/`, with the constants it is specialised on and the buffers it works on.
#[derive(Debug, Clone)]
pub(crate) struct Shader {
    pub(super) name: &'static str,
    pub(super) constants: Vec<(&'static str, Value)>,
    pub(super) bindings: Vec<Binding>,
    pub(super) has_table: bool,
}

impl Shader {
    /// `shaders/NAME.wgsl` with `threads` threads a workgroup, which reads a `P` as `params`.
    pub fn new<P: Shared>(name: &'static str, threads: usize) -> Self {
        let shader = Self {
            name,
            constants: Vec::new(),
            bindings: Vec::new(),
            has_table: false,
        };
        shader
            .set("threads", threads)
            .set("param_fields", P::fields())
    }

    pub fn set(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.constants.push((name, value.into()));
        self
    }

    /// Binds a buffer to read, if there is one. The template can test for it by name.
    pub fn read(self, name: &'static str, region: impl Into<Option<Region>>) -> Self {
        self.bind(name, region.into(), false)
    }

    /// Like [`Self::read`], for a buffer to read and write.
    pub fn write(self, name: &'static str, region: impl Into<Option<Region>>) -> Self {
        self.bind(name, region.into(), true)
    }

    /// Lets it read what the host passes to [`Commands::table`](super::Commands::table).
    #[cfg(feature = "engine")]
    pub fn table(self, has_table: bool) -> Self {
        Self { has_table, ..self }.set("table", has_table)
    }

    fn bind(mut self, name: &'static str, region: Option<Region>, writable: bool) -> Self {
        let Some(region) = region else { return self };
        self.bindings.push(Binding {
            name,
            region,
            writable,
        });
        self.set(name, true)
    }

    /// Equal for two shaders exactly when their WGSL is.
    pub(super) fn identity(&self) -> String {
        let access = |binding: &Binding| (binding.region.element, binding.writable);
        let accesses: Vec<_> = self.bindings.iter().map(access).collect();
        format!("{}{:?}{accesses:?}", self.name, self.constants)
    }

    pub(super) fn wgsl(&self) -> Result<String> {
        let describe = |binding: &Binding| {
            context! {
                name => binding.name,
                element => binding.region.element,
                access => if binding.writable { "read_write" } else { "read" },
            }
        };
        let buffers: Value = self.bindings.iter().map(describe).collect();
        let constants = self.constants.iter().cloned();
        let values = Value::from_pairs(constants.chain([("buffers", buffers)]));
        ["lib/prelude.wgsl", &format!("{}.wgsl", self.name)]
            .iter()
            .map(|file| TEMPLATES.get_template(file)?.render(values.clone()))
            .collect::<Result<String, _>>()
            .map_err(|error| Error::Device(format!("{}: {error:#}", self.name)))
    }
}
