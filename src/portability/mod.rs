//! Tests that every shader reaches Vulkan, Metal and DX12, on a machine that has none of them.

mod fxc;
mod registers;
mod variants;

use std::error::Error;
use std::{env, fs, path::Path};

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use rayon::prelude::*;

use crate::Tier;
use crate::kernels::Fragment;
use crate::kernels::memory_model::mended_spirv;
use variants::Variant;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[test]
fn the_base_tier_translates_and_suits_fxc() -> Outcome {
    for_each_variant(Tier::Base, None, |variant, module| {
        // No capabilities at all: what every WebGPU device has.
        validate(module, Capabilities::empty())?;
        to_spirv(module)?;
        to_msl(module, (2, 0))?;
        fxc::check(module)?;
        let hlsl = to_hlsl(module, hlsl::ShaderModel::V5_1)?;
        keep(variant, "wgsl", variant.wgsl.as_bytes())?;
        keep(variant, "hlsl", hlsl.as_bytes())
    })
}

#[test]
fn the_subgroup_tier_translates() -> Outcome {
    for_each_variant(Tier::Subgroups, None, |_, module| {
        to_spirv(module)?;
        to_msl(module, (2, 1))?;
        to_hlsl(module, hlsl::ShaderModel::V6_0).map(drop)
    })
}

/// HLSL has no cooperative matrices.
#[test]
fn the_f16_tier_translates() -> Outcome {
    // Apple's, NVIDIA's and AMD's.
    for (side, subgroup_width) in [(8, 32), (16, 32), (16, 64)] {
        let fragment = Fragment {
            side,
            subgroup_width,
        };
        for_each_variant(Tier::F16, Some(fragment), |variant, module| {
            to_spirv(module)?;
            if variant.wgsl.contains("enable wgpu_cooperative_matrix") {
                let words = mended_spirv(&variant.wgsl, false)?;
                let extension = format!("{side}-{subgroup_width}.spv");
                keep(variant, &extension, bytemuck::cast_slice(&words))?;
            }
            match side {
                8 => to_msl(module, (2, 3)),
                _ => Ok(()),
            }
        })?;
    }
    Ok(())
}

fn for_each_variant(
    tier: Tier,
    fragment: Option<Fragment>,
    test: impl Fn(&Variant, &naga::Module) -> Outcome + Sync,
) -> Outcome {
    let variants = variants::of(tier, fragment)?;
    println!("{tier} {fragment:?}: {} variants", variants.len());
    let translate = |variant: &Variant| {
        let module = naga::front::wgsl::parse_str(&variant.wgsl)?;
        registers::check(&module).and_then(|()| test(variant, &module))
    };
    let named = |it: &Variant| translate(it).map_err(|error| format!("{}: {error}", it.name));
    Ok(variants.par_iter().try_for_each(named)?)
}

/// All functions, entry points included.
fn functions<'a>(
    module: &'a naga::Module,
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a naga::Function, &'a FunctionInfo)> {
    let functions = (module.functions.iter()).map(|(handle, function)| (function, &info[handle]));
    let entry_points = (module.entry_points.iter().enumerate())
        .map(|(index, entry)| (&entry.function, info.get_entry_point(index)));
    functions.chain(entry_points)
}

fn validate(module: &naga::Module, capabilities: Capabilities) -> Outcome<ModuleInfo> {
    let mut validator = Validator::new(ValidationFlags::all(), capabilities);
    (validator.validate(module)).map_err(|error| format!("{:?}", error.into_inner()).into())
}

fn to_spirv(module: &naga::Module) -> Outcome {
    let options = spv::Options {
        lang_version: (1, 3),
        ..Default::default()
    };
    let info = validate(module, spv::supported_capabilities())?;
    spv::write_vec(module, &info, &options, None)?;
    Ok(())
}

fn to_msl(module: &naga::Module, lang_version: (u8, u8)) -> Outcome {
    let options = msl::Options {
        lang_version,
        ..Default::default()
    };
    let info = validate(module, msl::supported_capabilities())?;
    let (_, written) = msl::write_string(module, &info, &options, &Default::default())?;
    // An entry point that fails is left out, and reported only here.
    for entry_point in written.entry_point_names {
        entry_point?;
    }
    Ok(())
}

fn to_hlsl(module: &naga::Module, shader_model: hlsl::ShaderModel) -> Outcome<String> {
    let options = hlsl::Options {
        shader_model,
        ..Default::default()
    };
    let info = validate(module, hlsl::supported_capabilities())?;
    let mut source = String::new();
    let written =
        hlsl::Writer::new(&mut source, &options, &Default::default()).write(module, &info, None)?;
    for entry_point in written.entry_point_names {
        entry_point?;
    }
    Ok(source)
}

/// Writes a source to the folder in `WGPU_ATTN_SHADERS`, if that is set, for other compilers to try.
fn keep(variant: &Variant, extension: &str, source: &[u8]) -> Outcome {
    if let Some(folder) = env::var_os("WGPU_ATTN_SHADERS") {
        fs::create_dir_all(&folder)?;
        let path = Path::new(&folder).join(&variant.name);
        fs::write(path.with_extension(extension), source)?;
    }
    Ok(())
}
