mod judges;
mod planted;
mod rules;
mod support;
