//! pagu's one way to models.
//!
//! [`Providers`] turns settings into [`Models`], through which every call passes the [`Meter`].

mod charged;
mod client;
mod meter;
mod model;
mod providers;
mod remote;
mod schema_text;
mod turns;

pub use charged::{Answer, Budget, Charged};
pub use client::{Models, estimate_tokens, leading_examples};
pub use meter::{Allowance, Amount, Caps, Charge, Meter, Peers, Period, Reported, Reservation, Spend, SpendRow, Sum};
pub use model::*;
pub use providers::{
    Choice, Listing, Providers,
    fees::{Fee, advise_owner, paid_search, reserve_fee},
};
pub use remote::{http_client_builder, portable_parameters};
pub use turns::Turns;
