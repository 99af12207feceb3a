//! What naga writes without complaint, and FXC then refuses. DX12 uses FXC unless it finds DXC.

use naga::valid::{Capabilities, FunctionInfo};
use naga::{AddressSpace, Block, Expression, Function, Module, Statement, TypeInner};

use super::{Outcome, functions, validate};

/// Refuses a store to a vector's component that is chosen at run time. A storage buffer is exempt,
/// because HLSL addresses it by bytes.
pub(super) fn check(module: &Module) -> Outcome {
    let info = validate(module, Capabilities::empty())?;
    for (function, info) in functions(module, &info) {
        if has_chosen_store(module, (function, info), &function.body) {
            let name = function.name.as_deref().unwrap_or_default();
            return Err(format!(
                "`{name}` stores to a vector's component that is chosen at run time; unroll the loop, or use `select`"
            )
            .into());
        }
    }
    Ok(())
}

fn has_chosen_store(module: &Module, within: (&Function, &FunctionInfo), block: &Block) -> bool {
    let (function, info) = within;
    let holds = |block| has_chosen_store(module, within, block);
    block.iter().any(|statement| match statement {
        Statement::Store { pointer, .. } => match function.expressions[*pointer] {
            Expression::Access { base, .. } => {
                is_local_vector(module, info[base].ty.inner_with(&module.types))
            }
            _ => false,
        },
        Statement::Block(block) => holds(block),
        Statement::If { accept, reject, .. } => holds(accept) || holds(reject),
        Statement::Loop {
            body, continuing, ..
        } => holds(body) || holds(continuing),
        Statement::Switch { cases, .. } => cases.iter().any(|case| holds(&case.body)),
        _ => false,
    })
}

fn is_local_vector(module: &Module, pointer: &TypeInner) -> bool {
    let pointee = pointer.pointer_base_type();
    let pointee = pointee.as_ref().map(|it| it.inner_with(&module.types));
    matches!(pointee, Some(TypeInner::Vector { .. }))
        && !matches!(pointer.pointer_space(), Some(AddressSpace::Storage { .. }))
}

#[test]
fn only_a_store_to_a_chosen_component_is_refused() -> Outcome {
    for (statement, is_refused) in [
        ("quad[i] = 1.0;", true),
        ("if i > 0u { quads[1][i] += 1.0; }", true),
        ("block[1][i] = 1.0;", true),
        ("quad[2] = quad[i];", false),
        ("quads[i].x = 1.0;", false),
    ] {
        let module = naga::front::wgsl::parse_str(&format!(
            "fn f(i: u32) {{ var quad: vec4f; var quads: array<vec4f, 2>; var block: mat4x4f; {statement} }}"
        ))?;
        assert_eq!(check(&module).is_err(), is_refused, "{statement}");
    }
    Ok(())
}
