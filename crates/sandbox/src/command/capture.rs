//! Keeping the start and the end of output that may have no end.

const KEPT_AT_EACH_END: usize = 512 * 1024;

#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    cut: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        if self.tail.len() > 4 * KEPT_AT_EACH_END {
            self.shorten();
        }
    }

    fn shorten(&mut self) {
        self.cut += self.tail.drain(..self.tail.len().saturating_sub(KEPT_AT_EACH_END)).len() as u64;
    }

    pub fn into_text(mut self) -> String {
        self.shorten();
        if self.cut == 0 {
            return text(&[self.head, self.tail].concat());
        }
        let partial = self.tail.iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
        format!("{}\n[{} bytes of output were cut here]\n{}", text(&self.head), self.cut, text(&self.tail[partial..]))
    }
}

/// Leaves out a last character that is not whole: a cut or a kill may fall inside one.
fn text(bytes: &[u8]) -> String {
    let rest = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(rest).is_err_and(|error| error.error_len().is_none());
    String::from_utf8_lossy(&bytes[..bytes.len() - if unfinished { rest.len() } else { 0 }]).into_owned()
}
