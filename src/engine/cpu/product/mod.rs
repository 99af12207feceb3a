//! Matrix products, on the calling thread.
//!
//! A tile of up to six rows sums in registers, while a panel of the right operand streams past from
//! the second cache. The left operand is read where it lies. Every element is summed in the order of
//! the depth, so its bits depend neither on the rows and columns beside it nor on packing.

// Other targets have no kernel for bytes.
#![cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    allow(unused)
)]

#[cfg(target_arch = "aarch64")]
mod arm;
mod bytes;
mod dots;
mod floats;
mod panels;
mod simd;
#[cfg(test)]
mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;
use std::sync::LazyLock;

use super::int8::Rows;
use super::{Buffer, Matrix, MatrixMut, pieces};
use bytes::Bytes;
use floats::Product;
use panels::Panels;
use simd::{Kernel, Simd};

/// Is given each part of a result once, with its rows and columns, while that is still in the first cache.
pub(crate) type Finish<'a> = &'a mut dyn FnMut([Range<usize>; 2], MatrixMut);

/// Defines an enum of kernels, the fastest first, and a macro that runs code with the one that it holds.
macro_rules! kernels {
    ($name:ident, $with:ident, $($(#[$only:meta])? $variant:ident($kernel:ty) = $detect:expr,)*) => {
        #[derive(Clone, Copy)]
        enum $name {
            $($(#[$only])? $variant($kernel),)*
        }

        impl $name {
            /// Those that this processor has.
            fn all() -> impl Iterator<Item = Self> {
                [$($(#[$only])? $detect.map(Self::$variant),)* None].into_iter().flatten()
            }
        }

        macro_rules! $with {
            ($value:expr, |$it:ident| $body:expr) => {
                match $value {
                    $($(#[$only])? $name::$variant($it) => $body,)*
                }
            };
        }
    };
}

kernels! {
    Floats, with_floats,
    #[cfg(target_arch = "x86_64")] Avx512(x86::Avx512) = x86::Avx512::detect(),
    #[cfg(target_arch = "x86_64")] Avx2(x86::Avx2) = x86::Avx2::detect(),
    #[cfg(target_arch = "aarch64")] Neon(arm::Neon) = arm::Neon::detect(),
    Portable(simd::Portable) = Some(simd::Portable),
}

kernels! {
    Dots, with_dots,
    #[cfg(target_arch = "x86_64")] Avx512(x86::Avx512Vnni) = x86::Avx512Vnni::detect(),
    #[cfg(target_arch = "x86_64")] AvxVnni(x86::Avx2Bytes<true>) = x86::Avx2Bytes::detect(),
    #[cfg(target_arch = "x86_64")] Avx2(x86::Avx2Bytes<false>) = x86::Avx2Bytes::detect(),
    #[cfg(target_arch = "aarch64")] Neon(arm::NeonDot) = arm::NeonDot::detect(),
}

static FLOATS: LazyLock<Floats> =
    LazyLock::new(|| Floats::all().next().expect("the last is portable"));

/// Without one that is faster than f32, int8 weights are multiplied in that.
static DOTS: LazyLock<Option<Dots>> = LazyLock::new(|| match (Dots::all().next(), *FLOATS) {
    #[cfg(target_arch = "x86_64")]
    (Some(Dots::Avx2(_)), Floats::Avx512(_)) => None,
    (dots, _) => dots,
});

impl Matrix<'_> {
    /// A copy that is not transposed, for a right operand that several products will read.
    pub fn copied(self, room: &mut Buffer) -> Matrix<'_> {
        with_floats!(*FLOATS, |simd| panels::copied(simd, self, room))
    }
}

impl MatrixMut<'_> {
    /// `self = a · b · scale`, or with `accumulate`, `self += …`. A row's bits do not depend on the others.
    pub fn multiply(&mut self, a: Matrix, b: Matrix, scale: f32, accumulate: bool) {
        let product = Product {
            a,
            b,
            scale,
            accumulate,
        };
        FLOATS.write(product, b.columns <= 8, self, &mut |_, _| ());
    }

    /// The same without a scale, and then `finish`. Very few rows are summed in another order.
    pub fn multiply_then(&mut self, [a, b]: [Matrix; 2], accumulate: bool, finish: Finish) {
        let product = Product {
            a,
            b,
            scale: 1.0,
            accumulate,
        };
        FLOATS.write(product, a.rows <= 2 || b.columns <= 8, self, finish);
    }
}

impl Floats {
    /// A result that `is_thin` is made of dot products, if the operands suit them.
    fn write(self, product: Product<Matrix>, is_thin: bool, c: &mut MatrixMut, finish: Finish) {
        let Product { a, b, .. } = product;
        assert!((a.rows, a.columns, b.columns) == (c.height(), b.rows, c.width()));
        if is_thin && dots::suit([a, b]) {
            with_floats!(self, |simd| dots::write(simd, product, c));
        } else if a.columns > 0 {
            return with_floats!(self, |simd| product.write(simd, c, finish));
        } else if !product.accumulate {
            c.clear();
        }
        finish([0..a.rows, 0..b.columns], c.all());
    }
}

/// A right operand that does not change, laid out once as the tiles read it.
pub(crate) struct Packed {
    /// Its depth and its columns.
    size: [usize; 2],
    form: Form,
}

enum Form {
    Floats(Floats, Buffer),
    Bytes(Dots, Bytes),
}

impl Packed {
    /// From a row for each of its columns, as a linear layer has them. With `int8`, weights that are
    /// [exact in 8 bits](Rows::exactly) multiply in that.
    pub fn new(columns: Matrix, int8: bool) -> Self {
        Self::with(*FLOATS, DOTS.filter(|_| int8), columns)
    }

    fn with(floats: Floats, dots: Option<Dots>, columns: Matrix) -> Self {
        let size = [columns.columns, columns.rows];
        let dots = dots.filter(|_| size[0] <= bytes::DEEPEST);
        let form = match dots.and_then(|it| Some((it, Rows::exactly(columns.flat(), size[0])?))) {
            Some((dots, rows)) => {
                Form::Bytes(dots, with_dots!(dots, |it| Bytes::pack(it.simd(), rows)))
            }
            None => with_floats!(floats, |simd| Form::Floats(
                floats,
                pack(simd, columns.transposed())
            )),
        };
        Self { size, form }
    }

    /// The values that it was made from.
    pub fn unpack(&self) -> Vec<f32> {
        match &self.form {
            Form::Floats(floats, elements) => {
                with_floats!(*floats, |simd| self
                    .panels(simd, elements)
                    .columns(simd, self.size[1]))
            }
            Form::Bytes(dots, bytes) => with_dots!(*dots, |it| bytes.unpack(it.simd()).widen()),
        }
    }

    /// Sets `c` to `a` times the columns from `first` on, which is a multiple of 64. `a` is not transposed.
    pub fn multiply_then(&self, a: Matrix, first: usize, c: &mut MatrixMut, finish: Finish) {
        assert!(
            [a.rows, a.columns] == [c.height(), self.size[0]] && first + c.width() <= self.size[1]
        );
        match &self.form {
            Form::Floats(floats, elements) => with_floats!(*floats, |simd| {
                let b = self.panels(simd, elements).part(0..a.columns, first);
                let (scale, accumulate) = (1.0, false);
                Product {
                    a,
                    b,
                    scale,
                    accumulate,
                }
                .write(simd, c, finish)
            }),
            Form::Bytes(dots, bytes) => {
                with_dots!(*dots, |kernel| bytes.multiply(
                    kernel,
                    (a, first),
                    c,
                    finish
                ))
            }
        }
    }

    fn panels<'a, S: Simd>(&self, _: S, elements: &'a [f32]) -> Panels<'a> {
        Panels::packed::<S>(elements, self.size)
    }
}

fn pack<S: Simd>(simd: S, b: Matrix) -> Buffer {
    let mut elements = Buffer::default();
    Panels::pack(
        simd,
        b,
        elements.scratch(Panels::len::<S>([b.rows, b.columns])),
    );
    elements
}

/// Cuts `0..len` into the fewest pieces of about `most`, all but the last of one size that `unit` divides.
#[inline(always)]
fn even_pieces(len: usize, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let size = match len <= most {
        true => len.max(1),
        false => len
            .div_ceil(len.div_ceil(most.max(1)))
            .next_multiple_of(unit),
    };
    pieces(len, size)
}
