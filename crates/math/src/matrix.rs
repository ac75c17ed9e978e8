//! Quantised weights times quantised inputs.

use std::array::from_fn;

use anyhow::{Result, ensure};
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::{
    Isa,
    layout::{BLOCK, Block, Format, GROUP_ROWS, Input},
};

/// Groups that lie side by side and share each block of inputs while it is in the nearest cache.
pub const PANEL_GROUPS: usize = 4;
const PANEL_ROWS: usize = PANEL_GROUPS * GROUP_ROWS;

#[cfg(target_arch = "x86_64")]
const TOKENS_AT_ONCE: usize = 128;

/// Running sums of one group for one token.
pub type Sums = [f32; GROUP_ROWS];

/// Laid out as `[panel][block][group]`, so that multiplying reads it once from start to end.
pub struct Matrix {
    isa: Isa,
    format: Format,
    rows: usize,
    columns: usize,
    /// Mapped rather than allocated, so that unloading really gives the memory back.
    bytes: MmapMut,
}

/// The vectors of some tokens, laid out as `[block][token]`.
pub struct Inputs {
    pub(crate) tokens: usize,
    pub(crate) blocks: Vec<Input>,
}

impl Inputs {
    pub fn new(isa: Isa, floats: &[f32], width: usize) -> Self {
        let tokens = floats.len() / width;
        let floats = floats.as_chunks().0;
        let mut blocks = vec![Input::default(); floats.len()];
        blocks.par_chunks_mut(tokens).enumerate().with_min_len(1024_usize.div_ceil(tokens)).for_each(
            |(block, inputs)| {
                isa.vectorised(
                    #[inline(always)]
                    || {
                        for (token, input) in inputs.iter_mut().enumerate() {
                            let floats = &floats[token * (width / BLOCK) + block];
                            #[cfg(target_arch = "x86_64")]
                            if isa.vnni {
                                // SAFETY: the features were detected.
                                *input = unsafe { crate::avx512::quantise(floats) };
                                continue;
                            }
                            *input = Input::quantise(floats);
                        }
                    },
                );
            },
        );
        Self { tokens, blocks }
    }
}

impl Matrix {
    /// `read` appends the blocks of a range of rows, row after row.
    pub fn pack(
        isa: Isa,
        format: Format,
        [rows, columns]: [usize; 2],
        read: impl Fn(std::ops::Range<usize>, &mut Vec<Block>) -> Result<()> + Sync,
    ) -> Result<Self> {
        ensure!(rows > 0 && columns > 0 && columns.is_multiple_of(BLOCK), "its width is not a multiple of {BLOCK}");
        let (group_bytes, row_blocks) = (format.group_bytes(), columns / BLOCK);
        let panel_bytes = row_blocks * PANEL_GROUPS * group_bytes;
        let mut bytes = MmapMut::map_anon(rows.div_ceil(PANEL_ROWS) * panel_bytes)?;
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);
        bytes.par_chunks_mut(panel_bytes).enumerate().try_for_each_init(Vec::new, |blocks, (index, panel)| {
            blocks.clear();
            read(index * PANEL_ROWS..rows.min((index + 1) * PANEL_ROWS), blocks)?;
            for (row, blocks) in blocks.chunks(row_blocks).enumerate() {
                let groups = panel.chunks_exact_mut(group_bytes).skip(row / GROUP_ROWS).step_by(PANEL_GROUPS);
                groups.zip(blocks).for_each(|(group, block)| format.put(group, row % GROUP_ROWS, block));
            }
            anyhow::Ok(())
        })?;
        Ok(Self { isa, format, rows, columns, bytes })
    }

    fn panel_bytes(&self) -> usize {
        self.columns / BLOCK * PANEL_GROUPS * self.format.group_bytes()
    }

    /// One row as floats: the lookup of an embedding.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        let panel = &self.bytes[row / PANEL_ROWS * self.panel_bytes()..][..self.panel_bytes()];
        let groups = panel.chunks(self.format.group_bytes()).skip(row % PANEL_ROWS / GROUP_ROWS).step_by(PANEL_GROUPS);
        groups.flat_map(move |group| {
            let terms = self.format.get(group, row % GROUP_ROWS);
            from_fn::<_, BLOCK, _>(|at| terms.scales[at / 16] * f32::from(terms.values[at]) - terms.minimum)
        })
    }

    /// The products as `[token][row]`, each added to its row's bias.
    pub fn times_plus(&self, inputs: &Inputs, biases: &[f32]) -> Vec<f32> {
        #[cfg(target_arch = "x86_64")]
        if self.isa.avx2 && self.isa.vnni && self.rows.is_multiple_of(PANEL_ROWS) && inputs.tokens > 1 {
            return self.times_in_place(inputs, biases);
        }
        let mut products = self.times(inputs);
        products.chunks_mut(self.rows).for_each(|row| crate::add(row, biases));
        products
    }

    /// An encoder's matrices are small enough to stay in the cache, so the threads share out tokens and not rows, and
    /// each writes its products where they belong.
    #[cfg(target_arch = "x86_64")]
    fn times_in_place(&self, inputs: &Inputs, biases: &[f32]) -> Vec<f32> {
        assert_eq!(inputs.blocks.len() * BLOCK, inputs.tokens * self.columns);
        let length = inputs.tokens * self.rows;
        let mut products = Vec::with_capacity(length);
        let share = inputs.tokens.div_ceil(inputs.tokens.div_ceil(TOKENS_AT_ONCE));
        products.spare_capacity_mut()[..length].par_chunks_mut(share * self.rows).enumerate().for_each(
            |(run, products)| {
                let tokens = run * share..run * share + products.len() / self.rows;
                for (index, panel) in self.bytes.chunks(self.panel_bytes()).enumerate() {
                    let outputs = products.chunks_mut(self.rows).map(|row| &mut row.as_chunks_mut().0[index]);
                    // SAFETY: the features were detected.
                    unsafe {
                        crate::avx512::multiply_into(
                            (self.format, panel, &biases.as_chunks().0[index]),
                            inputs,
                            tokens.clone(),
                            outputs,
                        )
                    };
                }
            },
        );
        // SAFETY: the panels cover every row and the runs every token, so each float has been written.
        unsafe { products.set_len(length) };
        products
    }

    /// The products as `[token][row]`.
    pub fn times(&self, inputs: &Inputs) -> Vec<f32> {
        let tokens = inputs.tokens;
        assert_eq!(inputs.blocks.len() * BLOCK, tokens * self.columns);
        let mut sums = vec![Sums::default(); self.rows.div_ceil(PANEL_ROWS) * PANEL_GROUPS * tokens];
        let panels = self.bytes.par_chunks(self.panel_bytes()).zip(sums.par_chunks_mut(PANEL_GROUPS * tokens));
        // Small pieces let a thread that woke late, or was put aside by the system, hold up little.
        panels.with_max_len(4).for_each(|(panel, sums)| self.multiply_panel(panel, inputs, sums));
        if tokens == 1 {
            let mut products = sums.into_flattened();
            products.truncate(self.rows);
            return products;
        }
        let mut products = vec![0.0; tokens * self.rows];
        products.par_chunks_mut(self.rows).enumerate().with_min_len(8).for_each(|(token, products)| {
            let (whole, rest) = products.as_chunks_mut();
            whole.iter_mut().enumerate().for_each(|(group, products)| *products = sums[group * tokens + token]);
            if !rest.is_empty() {
                rest.copy_from_slice(&sums[whole.len() * tokens + token][..rest.len()]);
            }
        });
        products
    }

    fn multiply_panel(&self, panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
        #[cfg(target_arch = "x86_64")]
        if self.isa.avx2 {
            use crate::avx2;
            // SAFETY: the features were detected.
            return unsafe {
                match self.format {
                    // One token is bound by memory, and has no use for wider registers.
                    format if self.isa.vnni && inputs.tokens > 1 => {
                        crate::avx512::multiply(format, panel, inputs, sums)
                    }
                    Format::Four => avx2::four(panel, inputs, sums),
                    Format::Six => avx2::six(panel, inputs, sums),
                    Format::Eight => avx2::eight(panel, inputs, sums),
                }
            };
        }
        #[cfg(target_arch = "aarch64")]
        if self.isa.neon {
            let kernel = if self.isa.dots { crate::neon::multiply_by_dots } else { crate::neon::multiply };
            // SAFETY: the features were detected.
            return unsafe { kernel(self.format, panel, inputs, sums) };
        }
        self.isa.vectorised(|| {
            each_group(self.format, panel, inputs, sums, |group, inputs, sums| {
                for row in 0..GROUP_ROWS {
                    let terms = self.format.get(group, row);
                    for (input, sums) in inputs.iter().zip(&mut *sums) {
                        let half = |half: usize| {
                            let pairs = terms.values[half * 16..][..16].iter().zip(&input.values[half * 16..][..16]);
                            pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32 * terms.scales[half]
                        };
                        sums[row] += (half(0) + half(1)) * input.scale - terms.minimum * input.sum;
                    }
                }
            });
        });
    }
}

/// Calls `kernel` with each group of a panel, the tokens' inputs for its block, and its sums for those tokens.
#[inline(always)]
pub fn each_group(
    format: Format,
    panel: &[u8],
    inputs: &Inputs,
    sums: &mut [Sums],
    kernel: impl Fn(&[u8], &[Input], &mut [Sums]),
) {
    let (tokens, bytes) = (inputs.tokens, format.group_bytes());
    for (block, groups) in panel.chunks_exact(PANEL_GROUPS * bytes).enumerate() {
        let inputs = &inputs.blocks[block * tokens..][..tokens];
        for (index, group) in groups.chunks_exact(bytes).enumerate() {
            kernel(group, inputs, &mut sums[index * tokens..][..tokens]);
        }
    }
}
