//! What a caller of the low level has: a device with WebGPU's default limits, and buffers on it.

use wgpu::util::DeviceExt;
use wgpu_attn::kernels::{AttentionCall, AttentionGradients, Kernels, Lengths, View, Work};
use wgpu_attn::{Attention, Broadcast, FutureExt};

use crate::reference::Problem;

pub struct Own {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

pub struct Solved {
    pub output: Vec<f32>,
    pub gradients: [Vec<f32>; 3],
    pub bias_gradient: Option<Vec<f32>>,
    pub submits: usize,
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

    /// A problem in PyTorch's layout.
    pub fn solve(&self, kernels: &Kernels, problem: &Problem) -> wgpu_attn::Result<Solved> {
        let ([queries, keys], [key_width, value_width]) = (problem.room, problem.widths);
        // The queries, keys and values have their gradients in `results`, and the output the reverse.
        let given = problem.arrays.each_ref().map(|array| self.buffer(array));
        let results = problem
            .arrays
            .each_ref()
            .map(|array| self.junk(array.len()));
        let [query, key, value, d_output] = [0, 1, 2, 3].map(|index| View::by_head(&given[index]));
        let [d_query, d_key, d_value, output] =
            [0, 1, 2, 3].map(|index| View::by_head(&results[index]));

        let as_words =
            |mask: &[bool]| Vec::from_iter(mask.iter().map(|it| f32::from_bits(u32::from(*it))));
        let mask = (problem.mask.as_ref()).map(|(mask, by)| (self.buffer(&as_words(mask)), *by));
        let [bias, d_bias] = [
            problem.any_bias().map(|bias| self.buffer(bias)),
            problem.any_bias().map(|bias| self.junk(bias.len())),
        ];
        let bias_view = |buffer| match (&problem.bias, &problem.relative_bias) {
            (_, Some(table)) => View::relative(buffer, table.len() / problem.heads / 2),
            (bias, None) => pairwise(buffer, bias.as_ref().unwrap().1),
        };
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
            mask: mask.as_ref().map(|(buffer, by)| pairwise(buffer, *by)),
            bias: bias.as_ref().map(bias_view),
            seed: problem.seed,
        };
        let gradients = AttentionGradients {
            output: d_output,
            query: d_query,
            key: d_key,
            value: d_value,
            bias: d_bias.as_ref().map(bias_view),
        };
        let forward = kernels.attention(&call)?;
        Ok(Solved {
            submits: self.submit(&forward) + self.submit(&forward.backward(&gradients)?),
            output: self.read(&results[3]),
            gradients: [0, 1, 2].map(|index| self.read(&results[index])),
            bias_gradient: d_bias.as_ref().map(|buffer| self.read(buffer)),
        })
    }
}

fn pairwise(buffer: &wgpu::Buffer, broadcast: Broadcast) -> View<'_> {
    let view = View::by_head(buffer);
    match broadcast {
        Broadcast::Shared => view.sequence_stride(0).head_stride(0),
        Broadcast::PerExample => view.head_stride(0),
        Broadcast::PerHead(_) => view.sequence_stride(0),
        Broadcast::PerExampleAndHead(_) => view,
    }
}

/// Self-attention on `input`, `[tokens, heads, width]`.
pub fn plain_call<'a>(
    lengths: &'a [usize],
    [heads, width]: [usize; 2],
    [input, output]: [&'a wgpu::Buffer; 2],
) -> AttentionCall<'a> {
    AttentionCall {
        settings: Attention::new(heads),
        lengths: Lengths::Packed {
            query_lengths: lengths,
            key_lengths: lengths,
        },
        key_width: width,
        value_width: width,
        query: View::by_row(input),
        key: View::by_row(input),
        value: View::by_row(input),
        output: View::by_row(output),
        mask: None,
        bias: None,
        seed: 0,
    }
}
