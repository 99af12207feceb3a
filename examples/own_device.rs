//! Causal attention and its gradients on a device, buffers and an encoder that the caller owns.

use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu_attn::kernels::{AttentionCall, AttentionGradients, Kernels, Lengths, View};
use wgpu_attn::{Attention, Causal};

const HEADS: usize = 2;
const TOKENS: usize = 4;
const WIDTH: usize = 8;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    // Every array is [heads, tokens, width], and its rows hold `of(token)`.
    let array = |of: fn(usize) -> f32| {
        let values: Vec<f32> = (0..HEADS * TOKENS * WIDTH)
            .map(|i| of(i / WIDTH % TOKENS))
            .collect();
        device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(&values),
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
        })
    };
    let (zeros, positions, ones) = (array(|_| 0.0), array(|token| token as f32), array(|_| 1.0));
    let [output, d_query, d_key, d_value] = [(); 4].map(|()| array(|_| 0.0));

    let call = AttentionCall {
        settings: Attention::new(HEADS).causal(Causal::TopLeft),
        lengths: Lengths::Padded {
            sequences: 1,
            queries: TOKENS,
            keys: TOKENS,
            query_lengths: None,
            key_lengths: None,
        },
        key_width: WIDTH,
        value_width: WIDTH,
        query: View::by_head(&zeros),
        key: View::by_head(&zeros),
        value: View::by_head(&positions),
        output: View::by_head(&output),
        mask: None,
        bias: None,
        seed: 0,
    };
    let gradients = AttentionGradients {
        output: View::by_head(&ones),
        query: View::by_head(&d_query),
        key: View::by_head(&d_key),
        value: View::by_head(&d_value),
        bias: None,
    };

    let forward = Kernels::new(&device)?.attention(&call)?;
    let mut encoder = device.create_command_encoder(&Default::default());
    forward.encode(&mut encoder);
    forward.backward(&gradients)?.encode(&mut encoder);
    queue.submit([encoder.finish()]);

    // Equal scores make each output the mean of the positions so far.
    for (name, buffer) in [("output", output), ("gradient of the values", d_value)] {
        wgpu::util::DownloadBuffer::read_buffer(&device, &queue, &buffer.slice(..), move |bytes| {
            let values: Vec<f32> =
                bytemuck::pod_collect_to_vec(&bytes.expect("the device is alive"));
            let column: Vec<_> = values.iter().step_by(WIDTH).take(TOKENS).collect();
            println!("{name}: {column:.3?}");
        });
    }
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(())
}
