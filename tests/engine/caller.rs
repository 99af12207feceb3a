//! What a caller of the low level has: a device with WebGPU's default limits, and buffers on it.

use wgpu::util::DeviceExt;
use wgpu_attn::kernels::{AttentionCall, AttentionGradients, Kernels, Lengths, View, Work};
use wgpu_attn::{Attention, FutureExt};

use crate::reference::Problem;

pub struct Own {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl Own {
    pub fn new() -> Self {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = instance
            .request_adapter(&Default::default())
            .block_on()
            .unwrap();
        let (device, queue) = adapter
            .request_device(&Default::default())
            .block_on()
            .unwrap();
        Self { device, queue }
    }

    pub fn buffer(&self, values: &[f32]) -> wgpu::Buffer {
        self.device
            .create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: bytemuck::cast_slice(values),
                usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
            })
    }

    pub fn junk(&self, len: usize) -> wgpu::Buffer {
        self.buffer(&vec![f32::NAN; len])
    }

    /// Returns the number of submits.
    pub fn submit(&self, work: &Work) -> usize {
        for part in work.parts() {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            part.encode(&mut encoder);
            self.queue.submit([encoder.finish()]);
        }
        work.parts().len()
    }

    pub fn read(&self, buffer: &wgpu::Buffer) -> Vec<f32> {
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(
            &self.device,
            &self.queue,
            &buffer.slice(..),
            move |bytes| {
                sender
                    .send(bytemuck::pod_collect_to_vec(&bytes.unwrap()))
                    .unwrap();
            },
        );
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
        receiver.recv().unwrap()
    }

    /// A problem in PyTorch's layout: its output, its gradients, and the submits that they took.
    pub fn solve(
        &self,
        kernels: &Kernels,
        problem: &Problem,
    ) -> wgpu_attn::Result<(Vec<f32>, [Vec<f32>; 3], usize)> {
        let ([queries, keys], [key_width, value_width]) = (problem.room, problem.widths);
        let shapes = [
            [problem.heads, queries, key_width],
            [problem.kv_heads, keys, key_width],
            [problem.kv_heads, keys, value_width],
            [problem.heads, queries, value_width],
        ];
        // The queries, keys and values have their gradients in `results`, and the output the reverse.
        let given = problem.arrays.each_ref().map(|array| self.buffer(array));
        let results = problem
            .arrays
            .each_ref()
            .map(|array| self.junk(array.len()));
        let [query, key, value, d_output] =
            [0, 1, 2, 3].map(|index| View::by_head(&given[index], shapes[index]));
        let [d_query, d_key, d_value, output] =
            [0, 1, 2, 3].map(|index| View::by_head(&results[index], shapes[index]));

        let as_words =
            |mask: &[bool]| Vec::from_iter(mask.iter().map(|it| f32::from_bits(u32::from(*it))));
        let mask = (problem.mask.as_ref())
            .map(|(mask, broadcast)| (self.buffer(&as_words(mask)), *broadcast));
        let bias = (problem.bias.as_ref()).map(|(bias, broadcast)| (self.buffer(bias), *broadcast));
        let [mask, bias] = [&mask, &bias].map(|array| {
            array.as_ref().map(|(buffer, broadcast)| {
                let [sequence_stride, head_stride] =
                    problem.steps(*broadcast).map(|step| step * queries * keys);
                View {
                    sequence_stride,
                    head_stride,
                    ..View::by_head(buffer, [1, queries, keys])
                }
            })
        });
        let call = AttentionCall {
            settings: problem.settings(),
            lengths: Lengths::Padded {
                sequences: problem.sequences(),
                queries,
                keys,
                query_lengths: Some(&problem.lengths[0]),
                key_lengths: Some(&problem.lengths[1]),
            },
            key_width,
            value_width,
            query,
            key,
            value,
            output,
            stats: &self.junk(4 * problem.sequences() * problem.heads * queries),
            mask,
            bias,
            seed: problem.seed,
        };
        let gradients = AttentionGradients {
            output: d_output,
            query: d_query,
            key: d_key,
            value: d_value,
        };
        let submits = self.submit(&kernels.attention(&call)?)
            + self.submit(&kernels.attention_backward(&call, &gradients)?);
        Ok((
            self.read(&results[3]),
            [0, 1, 2].map(|index| self.read(&results[index])),
            submits,
        ))
    }
}

/// Self-attention on `input`, `[tokens, heads, width]`.
pub fn plain_call<'a>(
    lengths: &'a [usize],
    [heads, width]: [usize; 2],
    [input, output, stats]: [&'a wgpu::Buffer; 3],
) -> AttentionCall<'a> {
    let view = |buffer| View::by_row(buffer, [lengths.iter().sum(), heads, width]);
    AttentionCall {
        settings: Attention::new(heads),
        lengths: Lengths::Packed {
            query_lengths: lengths,
            key_lengths: lengths,
        },
        key_width: width,
        value_width: width,
        query: view(input),
        key: view(input),
        value: view(input),
        output: view(output),
        stats,
        mask: None,
        bias: None,
        seed: 0,
    }
}
