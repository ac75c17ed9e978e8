//! Reading tensors from GGUF and safetensors files.

use std::{
    array::from_fn,
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::BufReader,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use candle_core::{
    Device,
    quantized::{GgmlDType, ggml_file::qtensor_from_ggml, gguf_file},
};
use half::f16;
use serde::{Deserialize, de::DeserializeOwned};

use pagu_math::{BLOCK, Block, Format, Isa, Matrix};

pub const WEIGHTS: &str = "model.safetensors";
pub const SHARD_INDEX: &str = "model.safetensors.index.json";
const LONGEST_HEADER: u64 = 100 << 20;

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The names of the files that hold a folder's weights.
pub fn shards(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    if folder.join(WEIGHTS).exists() || !folder.join(SHARD_INDEX).exists() {
        return Ok([WEIGHTS.into()].into());
    }
    let names: BTreeSet<_> = read_json::<Index>(&folder.join(SHARD_INDEX))?.weight_map.into_values().collect();
    let plain = |name: &String| name.ends_with(".safetensors") && !name.contains('/');
    ensure!(names.iter().all(plain), "{SHARD_INDEX} names a file outside its folder");
    Ok(names)
}

#[derive(Default)]
pub struct Weights(HashMap<String, Stored>);

/// A tensor in its file. It is read piece by piece, so loading never holds a model twice.
#[derive(Clone)]
pub struct Stored {
    file: Arc<File>,
    start: u64,
    kind: GgmlDType,
    shape: Vec<usize>,
}

impl Weights {
    pub fn gguf(path: &Path) -> Result<(Self, gguf_file::Content)> {
        let file = Arc::new(File::open(path)?);
        let mut content = gguf_file::Content::read(&mut BufReader::new(&*file))
            .map_err(|error| anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))
            .context("it is not a GGUF file, or it uses a quantisation other than Q2 to Q8")?;
        let tensors = content.tensor_infos.drain().map(|(name, info)| {
            let start = content.tensor_data_offset.saturating_add(info.offset);
            (name, Stored { file: file.clone(), start, kind: info.ggml_dtype, shape: info.shape.into_dims() })
        });
        Ok((Self(tensors.collect()), content))
    }

    pub fn safetensors(folder: &Path) -> Result<Self> {
        let mut weights = Self::default();
        for name in shards(folder)? {
            weights.add_shard(&folder.join(&name)).with_context(|| format!("cannot read {name}"))?;
        }
        Ok(weights)
    }

    fn add_shard(&mut self, path: &Path) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Entry {
            dtype: String,
            shape: Vec<usize>,
            data_offsets: [u64; 2],
        }
        let file = Arc::new(File::open(path)?);
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        ensure!(length < LONGEST_HEADER, "it is not a safetensors file");
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        for (name, entry) in serde_json::from_slice::<HashMap<String, Entry>>(&header)? {
            let kind = match entry.dtype.as_str() {
                "F32" => GgmlDType::F32,
                "F16" => GgmlDType::F16,
                "BF16" => GgmlDType::BF16,
                _ => continue,
            };
            let start = entry.data_offsets[0].saturating_add(8 + length);
            self.0.insert(name, Stored { file: file.clone(), start, kind, shape: entry.shape });
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn rows(&self, name: &str) -> Result<usize> {
        self.0.get(name).and_then(|stored| stored.shape.first().copied()).with_context(|| format!("it lacks {name}"))
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<&Stored> {
        let stored = self.0.get(name).with_context(|| format!("it lacks {name}"))?;
        ensure!(stored.shape == shape, "{name} has the shape {:?} where {shape:?} belongs", stored.shape);
        let whole_blocks = shape.last().is_some_and(|width| width.is_multiple_of(stored.kind.block_size()));
        let count = shape.iter().try_fold(1_usize, |count, size| count.checked_mul(*size));
        let bytes = count.and_then(|count| (count / stored.kind.block_size()).checked_mul(stored.kind.type_size()));
        let end = bytes.and_then(|bytes| stored.start.checked_add(bytes as u64));
        let length = stored.file.metadata()?.len();
        ensure!(whole_blocks && end.is_some_and(|end| end <= length), "the file is cut short or damaged at {name}");
        Ok(stored)
    }
}

impl Stored {
    fn width(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    fn bytes(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let row_bytes = self.width() / self.kind.block_size() * self.kind.type_size();
        let mut bytes = vec![0; rows.len() * row_bytes];
        self.file.read_exact_at(&mut bytes, self.start + (rows.start * row_bytes) as u64)?;
        Ok(bytes)
    }

    fn all_rows(&self) -> Range<usize> {
        0..self.shape.iter().rev().skip(1).product()
    }

    fn decode(&self, bytes: &[u8]) -> Result<Vec<f32>> {
        let pairs = bytes.as_chunks().0.iter();
        Ok(match self.kind {
            GgmlDType::F32 => bytes.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float)).collect(),
            GgmlDType::BF16 => pairs.map(|&high| f32::from_bits(u32::from(u16::from_le_bytes(high)) << 16)).collect(),
            GgmlDType::F16 => pairs.map(|&half| f16::from_le_bytes(half).to_f32()).collect(),
            GgmlDType::Q8_1 | GgmlDType::Q8K => bail!("{:?} is not a format for weights", self.kind),
            kind => {
                let count = bytes.len() / kind.type_size() * kind.block_size();
                qtensor_from_ggml(kind, bytes, vec![count], &Device::Cpu)?.dequantize(&Device::Cpu)?.to_vec1()?
            }
        })
    }

    pub fn floats(&self) -> Result<Vec<f32>> {
        self.decode(&self.bytes(self.all_rows())?)
    }

    pub fn row(&self, row: usize) -> Result<Vec<f32>> {
        ensure!(self.all_rows().contains(&row), "its tokenizer knows more words than its weights");
        self.decode(&self.bytes(row..row + 1)?)
    }

    /// Q4_0, Q4_K and Q6_K keep their bits. Everything else becomes 8 bits a weight.
    pub fn matrix(&self, isa: Isa) -> Result<Matrix> {
        let format = match self.kind {
            GgmlDType::Q4_0 | GgmlDType::Q4K => Format::Four,
            GgmlDType::Q6K => Format::Six,
            _ => Format::Eight,
        };
        Matrix::pack(isa, format, [self.all_rows().len(), self.width()], |rows, blocks| {
            let bytes = self.bytes(rows)?;
            isa.vectorised(
                #[inline(always)]
                || {
                    match self.kind {
                        GgmlDType::Q4_0 => blocks.extend(bytes.as_chunks().0.iter().map(q4_0)),
                        GgmlDType::Q4K => bytes.as_chunks().0.iter().for_each(|source| q4_k(source, blocks)),
                        GgmlDType::Q6K => bytes.as_chunks().0.iter().for_each(|source| q6_k(source, blocks)),
                        _ => {
                            for floats in self.decode(&bytes)?.as_chunks().0 {
                                blocks.push(Block::quantise(floats));
                            }
                        }
                    }
                    Ok(())
                },
            )
        })
    }
}

fn half_at(bytes: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([bytes[at], bytes[at + 1]]).to_f32()
}

/// A scale, then 16 bytes whose low nibbles come first.
fn q4_0(source: &[u8; 18]) -> Block {
    let scale = half_at(source, 0);
    Block { scales: [scale, 8.0 * scale], values: from_fn(|at| source[2 + at % 16] >> (at / 16 * 4) & 15) }
}

/// Two scales, 12 bytes with a 6-bit factor of each for 8 blocks, then 32 bytes for each pair of blocks.
fn q4_k(source: &[u8; 144], blocks: &mut Vec<Block>) {
    let (scale, minimum, packed) = (half_at(source, 0), half_at(source, 2), &source[4..16]);
    blocks.extend((0..8).map(|block| {
        let factors = match block {
            0..4 => [packed[block] & 63, packed[block + 4] & 63],
            _ => {
                [packed[block + 4] & 15 | packed[block - 4] >> 6 << 4, packed[block + 4] >> 4 | packed[block] >> 6 << 4]
            }
        };
        let nibbles = &source[16 + block / 2 * BLOCK..][..BLOCK];
        Block {
            scales: [scale * f32::from(factors[0]), minimum * f32::from(factors[1])],
            values: from_fn(|at| nibbles[at] >> (block % 2 * 4) & 15),
        }
    }));
}

/// 128 bytes of low nibbles, 64 of high bit pairs, a signed factor for each half block, then the scale.
fn q6_k(source: &[u8; 210], blocks: &mut Vec<Block>) {
    let scale = half_at(source, 208);
    blocks.extend((0..8).map(|block| {
        let low = &source[block / 4 * 64 + block % 2 * BLOCK..][..BLOCK];
        let high = &source[128 + block / 4 * BLOCK..][..BLOCK];
        Block {
            scales: from_fn(|half| scale * f32::from(source[192 + block * 2 + half].cast_signed())),
            values: from_fn(|at| low[at] >> (block % 4 / 2 * 4) & 15 | (high[at] >> (block % 4 * 2) & 3) << 4),
        }
    }));
}
