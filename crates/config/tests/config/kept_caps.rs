use std::fs;

use pagu_config::{Config, Home, Limit, Sources};

fn load(home: &Home) -> Config {
    let environment = [("PAGU_HOME".into(), home.path().display().to_string())].into();
    Config::load(Sources { environment, ..Sources::default() }).unwrap()
}

#[test]
fn caps_outlive_a_file_that_is_emptied_or_deleted() {
    for blank in [Some(""), Some("\u{FEFF}\r\n"), None] {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(folder.path()).unwrap();
        fs::write(home.config(), "usd_per_day = 0.05\n").unwrap();
        assert_eq!(load(&home).warnings().count(), 0);
        home.save("usd_per_month", Some("3")).unwrap();
        blank.map_or_else(|| fs::remove_file(home.config()), |text| fs::write(home.config(), text)).unwrap();
        let caps = |config: Config| (config.models.usd_per_day, config.models.usd_per_month);
        assert!(load(&home).warnings().any(|warning| warning.contains("`usd_per_day = 0.05`")));
        assert_eq!(caps(load(&home)), (Some(Limit::At(0.05)), Some(Limit::At(3.0))));

        home.save("usd_per_month", None).unwrap();
        assert_eq!(caps(load(&home)), (Some(Limit::At(0.05)), None));
        home.save("usd_per_day", None).unwrap();
        assert_eq!((caps(load(&home)), load(&home).warnings().count()), ((None, None), 0));
    }
}

#[test]
fn a_cap_that_is_taken_out_by_hand_goes() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::open(folder.path()).unwrap();
    home.save("usd_per_day", Some("500")).unwrap();
    for text in ["# usd_per_day = 500\n", ""] {
        fs::write(home.config(), text).unwrap();
        assert_eq!(load(&home).models.usd_per_day, None);
    }
}

#[test]
fn a_cap_in_the_file_of_keys_outlives_it_and_the_return_of_the_key() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::open(folder.path()).unwrap();
    home.save("usd_per_day", Some("5")).unwrap();
    for text in ["OPENAI_API_KEY=k\nPAGU_USD_PER_DAY=0.05\n", "", "OPENAI_API_KEY=k\n"] {
        fs::write(home.keys(), text).unwrap();
        assert_eq!(load(&home).models.usd_per_day, Some(Limit::At(0.05)), "{text}");
    }
    home.save("usd_per_day", Some("7")).unwrap();
    assert_eq!((load(&home).models.usd_per_day, load(&home).warnings().count()), (Some(Limit::At(7.0)), 0));
}

#[test]
fn a_lost_cap_never_lifts_a_stricter_one() {
    for lost in ["off", "50"] {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(folder.path()).unwrap();
        fs::write(home.keys(), format!("PAGU_USD_PER_DAY={lost}\n")).unwrap();
        load(&home);
        fs::remove_file(home.keys()).unwrap();
        fs::write(home.config(), "usd_per_day = 0.5\n").unwrap();
        assert_eq!((load(&home).models.usd_per_day, load(&home).warnings().count()), (Some(Limit::At(0.5)), 0));
    }
}
