//! What compiles everywhere, and is then slow everywhere.

use naga::valid::Capabilities;
use naga::{AddressSpace, Expression, Module};

use super::{Outcome, functions, validate};

/// Refuses an index that is chosen at run time into a thread's own array, vector or matrix. Registers
/// cannot be indexed, so the whole variable would move to memory.
pub(super) fn check(module: &Module) -> Outcome {
    let info = validate(module, Capabilities::all())?;
    for (function, info) in functions(module, &info) {
        for (_, expression) in function.expressions.iter() {
            let Expression::Access { base, .. } = *expression else {
                continue;
            };
            let space = info[base].ty.inner_with(&module.types).pointer_space();
            if matches!(
                space,
                None | Some(AddressSpace::Function | AddressSpace::Private)
            ) {
                let name = function.name.as_deref().unwrap_or_default();
                return Err(
                    format!("`{name}` indexes a variable at run time; unroll the loop").into(),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn only_memory_may_be_indexed_at_run_time() -> Outcome {
    for (statement, is_refused) in [
        ("own[i] = 1.0;", true),
        ("own[0] = vec2f(own[1])[i];", true),
        ("own[1] = tile[i];", false),
    ] {
        let module = naga::front::wgsl::parse_str(&format!(
            "var<workgroup> tile: array<f32, 2>; fn f(i: u32) {{ var own: array<f32, 2>; {statement} }}"
        ))?;
        assert_eq!(check(&module).is_err(), is_refused, "{statement}");
    }
    Ok(())
}
