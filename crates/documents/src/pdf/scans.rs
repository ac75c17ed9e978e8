//! A scanned page as a picture that a model can be shown.

use std::io::Write;

use flate2::{Compression, Crc, write::ZlibEncoder};
use hayro_syntax::{
    Filter,
    object::{Array, Object, Stream, stream::ImageDecodeParams},
};
use pagu_protocol::Image;

const MAX_PIXELS: usize = 80_000_000;
/// Providers take no more.
const MAX_BYTES: usize = 3_500_000;
const LONGEST_SIDE: usize = 2_400;

pub(super) fn image(stream: &Stream) -> Option<Image> {
    let about = stream.dict();
    if stream.filters()[..] == [Filter::DctDecode] && stream.raw_data().len() <= MAX_BYTES {
        return Some(crate::image("image/jpeg", &stream.raw_data()));
    }
    let (width, height, bits) =
        (about.get::<u32>("Width")?, about.get::<u32>("Height")?, about.get::<u8>("BitsPerComponent"));
    if !(1..=MAX_PIXELS).contains(&(width as usize * height as usize)) {
        return None;
    }
    let hints =
        ImageDecodeParams { is_indexed: false, bpc: bits, num_components: None, target_dimension: None, width, height };
    let decoded = stream.decoded_image(&hints).ok()?;
    let (width, height, bits) = decoded
        .image_data
        .map_or((width, height, bits.unwrap_or(1)), |it| (it.width, it.height, it.bits_per_component));
    let [width, height, bits] = [width as usize, height as usize, bits.into()];
    let row_bytes = decoded.data.len().checked_div(height)?;
    let channels = (row_bytes * 8).checked_div(width * bits).filter(|_| [1, 2, 4, 8].contains(&bits))?;
    let channels = if bits == 1 { 1 } else { channels };
    if !(1..=4).contains(&channels) || row_bytes * 8 < width * bits * channels {
        return None;
    }
    let palette = palette(about.get("ColorSpace"));
    let is_inverted =
        about.get::<Vec<f32>>("Decode").is_some_and(|range| range.first() > range.get(1)) != (channels == 4);
    // Grey is enough for reading: green, or the black ink.
    let grey = |x: usize, y: usize| {
        let at = (x * channels + [0, 0, 1, 3][channels - 1]) * bits;
        let sample = usize::from(decoded.data[y * row_bytes + at / 8]) >> (8 - bits - at % 8) & ((1 << bits) - 1);
        let grey = palette.get(sample).map_or(sample * 255 / ((1 << bits) - 1), |grey| usize::from(*grey));
        if is_inverted { 255 - grey } else { grey }
    };
    let step = width.max(height).div_ceil(LONGEST_SIDE);
    let (width, height, mut rows) = (width / step, height / step, Vec::new());
    for y in 0..height {
        let mean = |x: usize| {
            (0..step * step).map(|it| grey(x * step + it % step, y * step + it / step)).sum::<usize>() / (step * step)
        };
        // Each row starts with the number of its filter. Sixteen greys pack far better than the paper's grain.
        rows.extend([0].into_iter().chain((0..width).map(|x| (mean(x) / 16 * 17) as u8)));
    }
    Some(crate::image("image/png", &png(width as u32, height as u32, &rows)?))
}

/// The greys of an indexed colour space.
fn palette(space: Option<Array>) -> Vec<u8> {
    let parts: Vec<_> = space.unwrap_or_default().iter::<Object>().collect();
    let (count, colours) = match &parts[..] {
        [_, _, Object::Number(last), Object::String(colours)] => (last.as_i64(), colours.to_vec()),
        [_, _, Object::Number(last), Object::Stream(colours)] => {
            (last.as_i64(), colours.decoded().unwrap_or_default().to_vec())
        }
        _ => return Vec::new(),
    };
    colours
        .chunks((colours.len() / (count.clamp(0, 255) as usize + 1)).max(1))
        .map(|colour| colour[colour.len() / 2])
        .collect()
}

fn png(width: u32, height: u32, rows: &[u8]) -> Option<Vec<u8>> {
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(rows).ok()?;
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, 0, 0, 0, 0]].concat();
    let mut file = b"\x89PNG\r\n\x1A\n".to_vec();
    for (name, data) in [(b"IHDR", header), (b"IDAT", packed.finish().ok()?), (b"IEND", Vec::new())] {
        let mut sum = Crc::new();
        sum.update(name);
        sum.update(&data);
        file.extend([&(data.len() as u32).to_be_bytes()[..], name, &data, &sum.sum().to_be_bytes()].concat());
    }
    Some(file)
}
