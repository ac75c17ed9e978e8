//! The keys and values of recent prompts. Prompts that start alike share their pages.

use std::{collections::HashSet, io, sync::Arc};

use super::checkpoint::Shape;
use pagu_math::{PAGE, Page};

const MOST_PROMPTS: usize = 32;

#[derive(Default)]
pub struct Sequence {
    pub tokens: Vec<u32>,
    /// As `[page][layer]`. A shared page is copied before it is written.
    pub pages: Vec<Arc<Vec<Page>>>,
}

pub struct Cache {
    pub current: Sequence,
    /// Most recently used first.
    earlier: Vec<Sequence>,
    kept_pages: usize,
    shape: Shape,
}

impl Cache {
    pub fn new(shape: Shape, kept_tokens: usize) -> Self {
        Self { current: Sequence::default(), earlier: Vec::new(), kept_pages: kept_tokens / PAGE, shape }
    }

    fn blank_page(&self) -> Vec<Page> {
        vec![Page::new(self.shape.key_heads, self.shape.head_width); self.shape.layers]
    }

    pub fn make_room(&mut self, tokens: usize) {
        while self.current.pages.len() * PAGE < tokens {
            self.current.pages.push(Arc::new(self.blank_page()));
        }
    }

    pub fn save(&self, file: &mut dyn io::Write) -> io::Result<()> {
        self.current.pages.iter().flat_map(|layers| layers.iter()).try_for_each(|page| page.save(file))
    }

    /// Makes a saved sequence the current one. A failure changes nothing.
    pub fn restore(&mut self, tokens: &[u32], file: &mut dyn io::Read) -> io::Result<()> {
        let pages = tokens.chunks(PAGE).map(|_| {
            let mut layers = self.blank_page();
            layers.iter_mut().try_for_each(|page| page.restore(file))?;
            Ok(Arc::new(layers))
        });
        self.current = Sequence { tokens: tokens.into(), pages: pages.collect::<io::Result<_>>()? };
        Ok(())
    }

    /// Makes the longest known start of `prompt` the current sequence and returns its length.
    pub fn rewind(&mut self, prompt: &[u32]) -> usize {
        self.earlier.insert(0, std::mem::take(&mut self.current));
        let matches = self.earlier.iter().enumerate().map(|(index, old)| (shared_start(&old.tokens, prompt), index));
        let (known, best) = matches.max().unwrap_or_default();
        let old = &self.earlier[best];
        self.current = Sequence { tokens: prompt[..known].into(), pages: old.pages[..known.div_ceil(PAGE)].into() };
        if known == old.tokens.len() {
            self.earlier.remove(best);
        }

        let mut pages: HashSet<_> = self.current.pages.iter().map(Arc::as_ptr).collect();
        let to_come = (prompt.len() - known).div_ceil(PAGE);
        let kept = self.earlier.iter().take(MOST_PROMPTS).take_while(|old| {
            pages.extend(old.pages.iter().map(Arc::as_ptr));
            pages.len() + to_come <= self.kept_pages
        });
        self.earlier.truncate(kept.count());
        known
    }
}

fn shared_start(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
