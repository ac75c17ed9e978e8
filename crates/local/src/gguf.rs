//! The header of a GGUF file: what it says of its model, and where each tensor lies.

use std::{
    fs::File,
    io::{BufReader, Read, Take},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::encodings::Encoding;

/// Qwen3's, with its 150,000 words, has 6 MB.
const LONGEST_HEADER: u64 = 32 << 20;
const MOST_DIMENSIONS: u32 = 4;
const ARRAY: u32 = 9;

pub type Metadata = Map<String, Value>;

pub struct Tensor {
    pub name: String,
    pub shape: Vec<usize>,
    pub encoding: Encoding,
    /// In the file.
    pub start: u64,
}

pub fn read(file: &File) -> Result<(Metadata, Vec<Tensor>)> {
    let mut header = Header(BufReader::new(file).take(LONGEST_HEADER));
    let is_gguf = header.bytes().is_ok_and(|magic| &magic == b"GGUF") && matches!(header.small()?, 2 | 3);
    ensure!(is_gguf, "it is not a GGUF file of version 2 or 3");
    let (tensors, entries) = (header.large()?, header.large()?);
    let metadata: Metadata = (0..entries).map(|_| header.entry()).collect::<Result<_>>()?;
    let mut tensors: Vec<_> = (0..tensors).map(|_| header.tensor()).collect::<Result<_>>()?;
    let alignment = metadata.get("general.alignment").and_then(Value::as_u64).unwrap_or(32);
    let data = (LONGEST_HEADER - header.0.limit()).checked_next_multiple_of(alignment).context("it is damaged")?;
    tensors.iter_mut().for_each(|tensor| tensor.start = tensor.start.saturating_add(data));
    Ok((metadata, tensors))
}

struct Header<'a>(Take<BufReader<&'a File>>);

impl Header<'_> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).context("its header is cut short, or longer than 32 MiB")?;
        Ok(bytes)
    }

    fn small(&mut self) -> Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn large(&mut self) -> Result<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Result<String> {
        let (length, mut bytes) = (self.large()?, Vec::new());
        ensure!((&mut self.0).take(length).read_to_end(&mut bytes)? as u64 == length, "its header is cut short");
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    fn entry(&mut self) -> Result<(String, Value)> {
        let (key, kind) = (self.text()?, self.small()?);
        if kind != ARRAY {
            return Ok((key, self.value(kind)?));
        }
        let (kind, length) = (self.small()?, self.large()?);
        Ok((key, (0..length).map(|_| self.value(kind)).collect::<Result<_>>()?))
    }

    fn value(&mut self, kind: u32) -> Result<Value> {
        Ok(match kind {
            0 => u8::from_le_bytes(self.bytes()?).into(),
            1 => i8::from_le_bytes(self.bytes()?).into(),
            2 => u16::from_le_bytes(self.bytes()?).into(),
            3 => i16::from_le_bytes(self.bytes()?).into(),
            4 => self.small()?.into(),
            5 => i32::from_le_bytes(self.bytes()?).into(),
            6 => f32::from_le_bytes(self.bytes()?).into(),
            7 => (self.bytes()? != [0]).into(),
            8 => self.text()?.into(),
            10 => self.large()?.into(),
            11 => i64::from_le_bytes(self.bytes()?).into(),
            12 => f64::from_le_bytes(self.bytes()?).into(),
            _ => bail!("its header has a value of the kind {kind}, which pagu does not read"),
        })
    }

    fn tensor(&mut self) -> Result<Tensor> {
        let (name, dimensions) = (self.text()?, self.small()?);
        ensure!(dimensions <= MOST_DIMENSIONS, "its header is damaged");
        let mut shape: Vec<_> = (0..dimensions).map(|_| Ok(self.large()? as usize)).collect::<Result<_>>()?;
        // The file gives the innermost first.
        shape.reverse();
        let encoding = Encoding::numbered(self.small()?).context("it uses a quantisation other than Q2 to Q8")?;
        Ok(Tensor { name, shape, encoding, start: self.large()? })
    }
}
