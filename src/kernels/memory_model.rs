//! Mends the SPIR-V of shaders with cooperative matrices.
//!
//! Those need the Vulkan memory model, which naga declares without following it
//! (<https://github.com/gfx-rs/wgpu/issues/8805>). Under it, one thread's write reaches another only
//! if both accesses are marked as not private, and the barrier between them makes writes available
//! and visible. This adds both.

use std::collections::{HashMap, HashSet};

use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ValidationFlags, Validator};
use spirv::{MemoryAccess, MemorySemantics, Op, StorageClass};

use super::Kernels;
use crate::{Error, Result};

/// The words before the first instruction, of which the fourth is the bound on ids.
const HEADER: usize = 5;
const BOUND: usize = 3;

impl Kernels {
    pub(super) fn translate_with_visible_memory(
        &self,
        name: &str,
        wgsl: &str,
    ) -> Result<wgpu::ShaderModule> {
        let words = mended_spirv(wgsl, self.options.runtime_checks)
            .map_err(|error| Error::Device(format!("{name}: {error}")))?;
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            label: Some(name),
            spirv: Some(words.into()),
            entry_points: vec![wgpu::PassthroughShaderEntryPoint {
                name: "main".into(),
                // Only Metal reads it.
                workgroup_size: (0, 0, 0),
            }]
            .into(),
            ..Default::default()
        };
        // SAFETY: naga has validated the source, which stays within bounds as in `translate`. Each
        // group's bindings count from 0 without gaps, so wgpu's layouts give them the same numbers.
        self.guarded(name, || unsafe {
            self.device.create_shader_module_passthrough(descriptor)
        })
    }
}

pub(crate) fn mended_spirv(wgsl: &str, runtime_checks: bool) -> Result<Vec<u32>, String> {
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|it| it.emit_to_string(wgsl))?;
    let info = Validator::new(ValidationFlags::all(), spv::supported_capabilities())
        .validate(&module)
        .map_err(|it| it.emit_to_string(wgsl))?;
    let (policy, zeroing) = match runtime_checks {
        true => (
            BoundsCheckPolicy::Restrict,
            spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
        ),
        false => (
            BoundsCheckPolicy::Unchecked,
            spv::ZeroInitializeWorkgroupMemoryMode::None,
        ),
    };
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: zeroing,
        // It would declare a capability that compute shaders do not need, and some drivers lack.
        use_storage_input_output_16: false,
        force_loop_bounding: runtime_checks,
        emit_int_div_checks: runtime_checks,
        ..Default::default()
    };
    let words = spv::write_vec(&module, &info, &options, None).map_err(|it| it.to_string())?;
    Ok(make_visible(&words))
}

/// Each instruction's opcode and operands.
fn instructions(words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    let mut rest = &words[HEADER..];
    std::iter::from_fn(move || {
        let instruction = rest.split_off(..(*rest.first()? >> 16) as usize)?;
        let op = Op::from_u32(instruction[0] & 0xffff).expect("naga writes known opcodes");
        Some((op, &instruction[1..]))
    })
}

fn make_visible(words: &[u32]) -> Vec<u32> {
    let barriers = instructions(words).filter(|(op, _)| *op == Op::ControlBarrier);
    let semantics = HashSet::<u32>::from_iter(barriers.map(|(_, operands)| operands[2]));
    let visible = (MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE).bits();
    let not_private = MemoryAccess::NON_PRIVATE_POINTER.bits();

    let (mut mended, mut bound) = (words[..HEADER].to_vec(), words[BOUND]);
    let mut emit = |op: Op, operands: &[u32]| {
        mended.push((operands.len() as u32 + 1) << 16 | op as u32);
        mended.extend(operands);
    };
    // The types of pointers to workgroup memory, and their values. For each constant that is a
    // barrier's semantics, a new one, because other code may use the same number.
    let (mut shared, mut replacements) = (HashSet::new(), HashMap::new());
    for (op, operands) in instructions(words) {
        let mut operands = operands.to_vec();
        match (op, &operands[..]) {
            (Op::TypePointer, &[id, class, _]) if class == StorageClass::Workgroup as u32 => {
                shared.insert(id);
            }
            (Op::Variable | Op::AccessChain, &[kind, id, ..]) if shared.contains(&kind) => {
                shared.insert(id);
            }
            (Op::Constant, &[kind, id, value]) if semantics.contains(&id) => {
                emit(op, &[kind, bound, value | visible]);
                replacements.insert(id, bound);
                bound += 1;
            }
            (Op::ControlBarrier, &[_, _, id]) => operands[2] = replacements[&id],
            // These lengths leave out the memory operand, so a naga that writes it is left alone.
            (Op::Load, &[_, _, pointer])
            | (Op::Store, &[pointer, _])
            | (Op::CooperativeMatrixLoadKHR, &[_, _, pointer, _, _])
            | (Op::CooperativeMatrixStoreKHR, &[pointer, _, _, _])
                if shared.contains(&pointer) =>
            {
                operands.push(not_private);
            }
            _ => (),
        }
        emit(op, &operands);
    }
    mended[BOUND] = bound;
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workgroup_memory_becomes_visible_and_nothing_else_changes() {
        let wgsl = "
            enable wgpu_cooperative_matrix;
            @group(0) @binding(0) var<storage, read_write> result: array<u32>;
            var<workgroup> tile: array<f32, 64>;
            @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
                tile[i] = 1.0;
                workgroupBarrier();
                coopStore(coopLoad<coop_mat8x8<f32, C>>(&tile[0], 8u), &tile[0], 8u);
                workgroupBarrier();
                result[i] = u32(tile[63u - i]) + 264u;
            }";
        let words = mended_spirv(wgsl, false).unwrap();
        let all = |wanted| {
            let found = instructions(&words).filter(move |(op, _)| *op == wanted);
            found.map(|(_, operands)| operands)
        };
        let value_of = |id| all(Op::Constant).find(|it| it[1] == id).unwrap()[2];
        // AcquireRelease 0x8, WorkgroupMemory 0x100, MakeAvailable 0x2000 and MakeVisible 0x4000.
        let semantics = Vec::from_iter(all(Op::ControlBarrier).map(|it| value_of(it[2])));
        assert_eq!(semantics, [0x6108; 2]);
        assert_eq!(value_of(all(Op::IAdd).last().unwrap()[3]), 264);
        // NonPrivatePointer is 0x20.
        for (op, plain) in [
            (Op::Load, 3),
            (Op::Store, 2),
            (Op::CooperativeMatrixLoadKHR, 5),
            (Op::CooperativeMatrixStoreKHR, 4),
        ] {
            assert_eq!(
                Vec::from_iter(all(op).filter_map(|it| it.get(plain))),
                [&0x20],
                "{op:?}"
            );
        }
    }
}
