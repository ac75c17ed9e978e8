//! Reading tensors from GGUF and safetensors files.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use pagu_math::{Isa, Matrix};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{encodings::Encoding, gguf};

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
    encoding: Encoding,
    shape: Vec<usize>,
}

impl Weights {
    pub fn gguf(path: &Path) -> Result<(Self, gguf::Metadata)> {
        let file = Arc::new(File::open(path)?);
        let (metadata, tensors) = gguf::read(&file)?;
        let stored = |gguf::Tensor { name, shape, encoding, start }| {
            (name, Stored { file: file.clone(), start, encoding, shape })
        };
        Ok((Self(tensors.into_iter().map(stored).collect()), metadata))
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
            let encoding = match entry.dtype.as_str() {
                "F32" => Encoding::F32,
                "F16" => Encoding::F16,
                "BF16" => Encoding::BF16,
                _ => continue,
            };
            let start = entry.data_offsets[0].saturating_add(8 + length);
            self.0.insert(name, Stored { file: file.clone(), start, encoding, shape: entry.shape });
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A tensor with as many rows as the file has for it.
    pub fn table(&self, name: &str, width: usize) -> Result<&Stored> {
        let rows = self.0.get(name).and_then(|stored| stored.shape.first().copied());
        self.get(name, &[rows.unwrap_or(1), width])
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<&Stored> {
        let stored = self.0.get(name).with_context(|| format!("it lacks {name}"))?;
        ensure!(stored.shape == shape, "{name} has the shape {:?} where {shape:?} belongs", stored.shape);
        let (weights, size) = stored.encoding.group();
        let whole_blocks = shape.last().is_some_and(|width| width.is_multiple_of(weights));
        let count = shape.iter().try_fold(1_usize, |count, size| count.checked_mul(*size));
        let bytes = count.and_then(|count| (count / weights).checked_mul(size));
        let end = bytes.and_then(|bytes| stored.start.checked_add(bytes as u64));
        let length = stored.file.metadata()?.len();
        ensure!(
            whole_blocks && count != Some(0) && end.is_some_and(|end| end <= length),
            "the file is cut short or damaged at {name}"
        );
        Ok(stored)
    }
}

impl Stored {
    fn width(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    fn bytes(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (weights, size) = self.encoding.group();
        let row_bytes = self.width() / weights * size;
        let mut bytes = vec![0; rows.len() * row_bytes];
        self.file.read_exact_at(&mut bytes, self.start + (rows.start * row_bytes) as u64)?;
        Ok(bytes)
    }

    pub fn rows(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    pub fn floats(&self) -> Result<Vec<f32>> {
        self.encoding.floats(&self.bytes(0..self.rows())?)
    }

    pub fn row(&self, row: usize) -> Result<Vec<f32>> {
        ensure!(row < self.rows(), "its tokenizer knows more words than its weights");
        self.encoding.floats(&self.bytes(row..row + 1)?)
    }

    pub fn matrix(&self, isa: Isa) -> Result<Matrix> {
        Matrix::pack(isa, self.encoding.in_memory(), [self.rows(), self.width()], |rows, blocks| {
            let bytes = self.bytes(rows)?;
            isa.vectorised(
                #[inline(always)]
                || self.encoding.add_blocks(&bytes, blocks),
            )
        })
    }
}
