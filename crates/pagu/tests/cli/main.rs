//! Behaviour of the built binary.

mod api;
mod api_guard;
mod api_hermitclaw;
mod api_support;
mod backup;
mod channels;
mod chat;
mod chat_services;
mod clawmem;
mod connect;
mod containment;
mod crashes;
mod crowd;
mod damage;
mod doctor;
mod faults;
mod forgetting;
mod frozen;
mod gateway;
mod guarantees;
mod hermit;
mod hook_capture;
mod hook_recall;
mod hook_support;
mod import;
mod import_samples;
mod library;
mod life;
#[cfg(not(feature = "cluster"))]
mod manual;
mod mcp_server;
mod memory;
mod model;
#[cfg(feature = "local")]
mod real_life;
mod rhythm;
mod run;
mod sandbox;
mod service;
mod skills_and_servers;
mod support;
mod terminal;
mod undo;
mod upkeep;
mod verify;
mod webhooks;
