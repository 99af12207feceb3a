//! What the products ask of a set of vector instructions, and the plain Rust that any processor runs.

use bytemuck::Pod;

/// Vectors of f32. A value of such a type proves that the processor has them.
pub(super) trait Simd: Copy {
    type Vector: Pod;
    const LANES: usize = size_of::<Self::Vector>() / 4;
    /// The vectors across a tile, whose sums must fit the registers.
    const VECTORS: usize;
    /// The columns of a tile, and of a panel.
    const WIDTH: usize = Self::VECTORS * Self::LANES;
    /// The elements of the right operand that stay in the second cache: about half of its usual size.
    const BLOCK: usize;

    /// Compiles `body`, as far as it is inlined, with these instructions.
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Vector;

    /// `a · b + sum`
    fn mul_add(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;

    /// The sum of the lanes.
    fn total(self, vector: Self::Vector) -> f32;

    /// `a₀ b₀ a₁ b₁` and `a₂ b₂ a₃ b₃`, within each quad of lanes.
    fn zip(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    /// The even quads of `a` and then of `b`, and the odd ones.
    #[inline(always)]
    fn unzip_quads(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2] {
        [a, b]
    }

    /// The first values, and zeros where there are too few.
    #[inline(always)]
    fn load(self, values: &[f32]) -> Self::Vector {
        if values.len() < Self::LANES {
            return self.load_few(values);
        }
        // SAFETY: there is a vector's worth, and any bits are a vector.
        unsafe { values.as_ptr().cast::<Self::Vector>().read_unaligned() }
    }

    /// Overwrites the first values, with as many lanes as they have room for.
    #[inline(always)]
    fn store(self, values: &mut [f32], vector: Self::Vector) {
        if values.len() < Self::LANES {
            return self.store_few(values, vector);
        }
        // SAFETY: there is room for a vector, and any bits are f32.
        unsafe { (values.as_mut_ptr().cast::<Self::Vector>()).write_unaligned(vector) }
    }

    #[inline(always)]
    fn load_few(self, values: &[f32]) -> Self::Vector {
        let mut vector = [self.splat(0.0)];
        let lanes = bytemuck::cast_slice_mut::<_, f32>(&mut vector);
        for (index, lane) in lanes.iter_mut().enumerate() {
            *lane = values.get(index).copied().unwrap_or(0.0);
        }
        vector[0]
    }

    #[inline(always)]
    fn store_few(self, values: &mut [f32], vector: Self::Vector) {
        for (index, lane) in bytemuck::cast_slice(&[vector]).iter().enumerate() {
            if let Some(value) = values.get_mut(index) {
                *value = *lane;
            }
        }
    }
}

/// A way to multiply words of 32 bits, which hold an f32 or four bytes, into sums of 32 bits.
pub(super) trait Kernel: Copy {
    type Simd: Simd;
    /// The rows of a tile, at most 6.
    const ROWS: usize = 6;

    fn simd(self) -> Self::Simd;

    /// Like [`Simd::vectorize`], with any further instructions that it needs.
    fn run(self, body: impl FnOnce());

    fn add_products(self, a: Vector<Self>, b: Vector<Self>, sums: Vector<Self>) -> Vector<Self>;
}

pub(super) type Vector<K> = <<K as Kernel>::Simd as Simd>::Vector;

impl<S: Simd> Kernel for S {
    type Simd = S;

    #[inline(always)]
    fn simd(self) -> S {
        self
    }

    #[inline(always)]
    fn run(self, body: impl FnOnce()) {
        self.vectorize(body);
    }

    #[inline(always)]
    fn add_products(self, a: S::Vector, b: S::Vector, sums: S::Vector) -> S::Vector {
        self.mul_add(a, b, sums)
    }
}

/// A kernel whose words are four bytes, and whose sums are exact i32. The right operand's bytes are
/// from −127 to 127.
pub(super) trait ByteKernel: Kernel {
    /// The least of the left operand's 256 values.
    const LOWEST: f32;

    fn to_floats(self, sums: Vector<Self>) -> Vector<Self>;
}

/// Arrays, which the compiler turns into the vectors that every processor of the target has.
#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    type Vector = [f32; 4];
    const VECTORS: usize = 2;
    const BLOCK: usize = 32 << 10;

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; 4] {
        [value; 4]
    }

    #[inline(always)]
    fn mul_add(self, a: [f32; 4], b: [f32; 4], sum: [f32; 4]) -> [f32; 4] {
        std::array::from_fn(|lane| a[lane] * b[lane] + sum[lane])
    }

    #[inline(always)]
    fn total(self, [a, b, c, d]: [f32; 4]) -> f32 {
        (a + c) + (b + d)
    }

    #[inline(always)]
    fn zip(self, a: [f32; 4], b: [f32; 4]) -> [[f32; 4]; 2] {
        [[a[0], b[0], a[1], b[1]], [a[2], b[2], a[3], b[3]]]
    }
}

/// Repeats a block for each index below a constant of at most 16. Unlike a loop, it leaves arrays in
/// registers at every level of optimisation.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!(@ $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $count:expr, at most 6 => $body:block) => {
        unrolled!(@ $index, $count, $body, 0 1 2 3 4 5)
    };
    (@ $index:ident, $count:expr, $body:block, $($value:literal)*) => {
        $(if const { $value < $count } {
            let $index: usize = std::convert::identity($value);
            $body
        })*
    };
}
pub(super) use unrolled;
