use std::{collections::BTreeSet, time::Duration};

use pagu_crab::{Crab, Error, Genome, Hatching};
use pagu_testkit::{TestClock, TestHome};

use crate::tank::config;

#[test]
fn every_genome_gives_distinct_traits_and_every_trait_is_reached() {
    let (mut domains, mut styles, mut temperaments) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for number in 0..3_000 {
        let traits = format!("{number:064x}").parse::<Genome>().unwrap().traits();
        assert_eq!(BTreeSet::from_iter(&traits.domains).len(), 3);
        assert_eq!(BTreeSet::from_iter(&traits.thinking_styles).len(), 2);
        domains.extend(traits.domains);
        styles.extend(traits.thinking_styles);
        temperaments.insert(traits.temperament);
    }
    assert_eq!((domains.len(), styles.len(), temperaments.len()), (50, 16, 8));
}

#[test]
fn a_genome_gives_the_same_traits_in_every_release() {
    let traits = "Ab".repeat(32).parse::<Genome>().unwrap().traits();
    assert_eq!(traits.domains, ["lighthouses and sea marks", "how cities get their water", "whale song"]);
    assert_eq!(traits.thinking_styles, ["looking for the oldest example", "sorting things into families"]);
    assert_eq!(traits.temperament, "gently sceptical");
}

#[test]
fn both_the_keys_and_their_timing_make_the_genome() {
    let mash = |key, nanos| Genome::from_keys(&[('a', Duration::ZERO), (key, Duration::from_nanos(nanos))]);
    assert_eq!(mash('b', 1), mash('b', 1));
    assert_ne!(mash('b', 1), mash('c', 1));
    assert_ne!(mash('b', 1), mash('b', 2));
}

#[test]
fn a_name_never_leaves_the_home_or_replaces_a_crab() {
    let home = TestHome::default();
    let (config, clock) = (config(&home), TestClock::at("2027-01-01T00:00:00Z"));
    let hatch =
        |name: &str| pagu_crab::hatch(&config.home, Hatching { name: name.into(), ..Hatching::default() }, &*clock);
    for name in ["", " ", "..", "../up", "a\\b", "a\nb", &"x".repeat(41)] {
        assert!(matches!(hatch(name), Err(Error::Invalid(_))), "{name:?}");
    }
    let first = hatch("Mr \"Pinch\" Ø").unwrap();
    assert_eq!(first.id, "mr-pinch-ø");
    assert!(matches!(hatch("MR PINCH ø"), Err(Error::Taken(_))));
    assert_eq!(*Crab::open(&config, &first.name, clock.clone()).unwrap().identity(), first);
    assert!(matches!(Crab::open(&config, "../crabs/mr-pinch-ø", clock), Err(Error::NoSuchCrab(_))));
    assert_eq!(std::fs::read_dir(config.home.crabs()).unwrap().count(), 1);
}
