mod browser;
mod fetching;
mod support;
