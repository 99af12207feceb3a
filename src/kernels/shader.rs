//! A kernel as the host describes it.

use minijinja::Value;

use super::region::{Binding, Region};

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

/// An array in workgroup memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Memory {
    pub name: &'static str,
    pub element: &'static str,
    pub len: usize,
}

impl Memory {
    pub fn new(name: &'static str, element: &'static str, len: usize) -> Self {
        Self { name, element, len }
    }

    pub fn bytes(&self) -> usize {
        let size = match self.element {
            "f16" => 2,
            "vec4f" => 16,
            "mat2x4f" => 32,
            _ => 4,
        };
        (size * self.len).next_multiple_of(16)
    }
}

/// One file of `shaders/`, with the constants it is specialised on and the buffers it works on.
#[derive(Debug, Clone)]
pub(crate) struct Shader {
    pub(super) name: &'static str,
    pub(super) threads: usize,
    pub(super) constants: Vec<(&'static str, Value)>,
    pub(super) bindings: Vec<Binding>,
    pub(super) memory: Vec<Memory>,
    /// The WGSL of the structs that its buffers hold.
    pub(super) structs: Vec<String>,
    pub(super) has_table: bool,
}

impl Shader {
    /// `shaders/NAME.wgsl` with `threads` threads a workgroup, which reads a `P` as `params`.
    pub fn new<P: Shared>(name: &'static str, threads: usize) -> Self {
        Self {
            name,
            threads,
            constants: vec![("param_fields", P::fields().into())],
            bindings: Vec::new(),
            memory: Vec::new(),
            structs: Vec::new(),
            has_table: false,
        }
    }

    /// A user's WGSL, which `shaders/lib/custom.wgsl` completes. It is alone in its module, and
    /// always runs with wgpu's checks.
    #[cfg(feature = "engine")]
    pub fn custom<P: Shared>(name: &'static str, threads: usize, source: &str) -> Self {
        Self::new::<P>(name, threads).set("custom_source", source)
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

    /// Gives it arrays in workgroup memory.
    pub fn share(mut self, arrays: impl IntoIterator<Item = Memory>) -> Self {
        self.memory.extend(arrays);
        self
    }

    /// For `shaders/lib/lanes.wgsl`, which reduces over each run of this many threads.
    pub fn lanes(self, lanes: usize) -> Self {
        let values = Memory::new("lane_values", "vec4f", self.threads);
        self.set("lanes", lanes).share([values])
    }

    /// Lets it read what the host passes to [`Commands::table`](super::Commands::table).
    #[cfg(feature = "engine")]
    pub fn table(self, has_table: bool) -> Self {
        Self { has_table, ..self }
    }

    /// Lets its buffers hold an `S`, under this name.
    #[cfg(feature = "engine")]
    pub fn declare<S: Shared>(mut self, name: &str) -> Self {
        (self.structs).push(format!("struct {name} {{ {} }}", S::fields()));
        self
    }

    fn bind(mut self, name: &'static str, region: Option<Region>, writable: bool) -> Self {
        self.bindings.extend(region.map(|region| Binding {
            name,
            region,
            writable,
        }));
        self
    }

    /// Its bindings, with their twins.
    pub(super) fn all_bindings(&self) -> impl Iterator<Item = Binding> {
        let twins = self.bindings.iter().filter_map(Binding::twin);
        self.bindings.iter().cloned().chain(twins)
    }

    fn constant(&self, name: &str) -> Option<&Value> {
        let found = self.constants.iter().find(|(known, _)| *known == name);
        found.map(|(_, value)| value)
    }

    pub(super) fn custom_source(&self) -> Option<&str> {
        self.constant("custom_source")?.as_str()
    }

    pub(super) fn has(&self, constant: &str) -> bool {
        self.constant(constant).is_some_and(Value::is_true)
    }

    pub(super) fn label(&self) -> String {
        match self.constant("label") {
            Some(details) => format!("{} {details}", self.name),
            None => self.name.into(),
        }
    }
}
