mod browser;
mod fetching;
mod fuzz;
mod libraries;
mod support;
