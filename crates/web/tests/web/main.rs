mod browser;
mod fetching;
mod libraries;
mod support;
