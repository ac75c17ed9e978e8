mod fuzz;
mod office;
mod others;
mod pages;
mod parts;
#[cfg(feature = "pdf")]
mod pdf;
mod support;
