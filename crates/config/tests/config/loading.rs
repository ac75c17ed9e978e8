use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use pagu_config::{Config, Error, Limit, Provider, SetBy, Sources, Span};

struct Files(tempfile::TempDir);

impl Files {
    fn new(files: &[(&str, &str)]) -> Self {
        let root = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(root.path(name).parent().unwrap()).unwrap();
            fs::write(root.path(name), text).unwrap();
        }
        root
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn sources(&self, environment: &[(&str, &str)]) -> Sources {
        let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let home = ("PAGU_HOME".into(), self.path("home").display().to_string());
        Sources { environment: environment.chain([home]).collect(), project: Some(self.path("project")), flags: vec![] }
    }

    fn load(&self, environment: &[(&str, &str)]) -> Result<Config, Error> {
        Config::load(self.sources(environment))
    }

    fn error(&self, environment: &[(&str, &str)]) -> String {
        self.load(environment).err().expect("it should not load").to_string()
    }
}

#[test]
fn each_source_beats_those_below_it() {
    let stack = [
        ("home/config.toml", "model = 'config'"),
        ("crab.toml", "identity.name = 'Coral'\nmodel = 'crab'"),
        ("home/.env", "PAGU_MODEL=home"),
        ("project/.env", "PAGU_MODEL=project"),
    ];
    let model = |files: &Files, sources| {
        let config = Config::load(sources).unwrap().for_crab(&files.path("crab.toml")).unwrap();
        assert_eq!(config.warnings().count(), 0);
        config.models.model.clone()
    };
    for (count, expected) in [None, Some("config"), Some("crab"), Some("home"), Some("project")].iter().enumerate() {
        let files = Files::new(&stack[..count]);
        assert_eq!(model(&files, files.sources(&[])).as_deref(), *expected);
    }
    let files = Files::new(&stack);
    let mut sources = files.sources(&[("PAGU_MODEL", "environment")]);
    assert_eq!(model(&files, sources.clone()).unwrap(), "environment");
    sources.flags.push(("model".into(), "flag".into()));
    assert_eq!(model(&files, sources).unwrap(), "flag");
}

#[test]
fn files_with_a_byte_order_mark_and_windows_line_ends_read_like_clean_ones() {
    let files = Files::new(&[
        ("home/config.toml", "\u{feff}Provider = \"OpenAI\"\r\n\r\npace = \"1m\"\r\n"),
        ("home/.env", "\u{feff}OPENAI_API_KEY=first\r\n\r\nexport PAGU_MODEL=\"second\"\r\n"),
    ]);
    let config = files.load(&[]).unwrap();
    assert_eq!(config.models.provider, Some(Provider::OpenAi));
    assert_eq!(config.life.pace, Limit::At(Span::seconds(60)));
    assert_eq!(config.variable("OPENAI_API_KEY").unwrap().expose(), "first");
    assert_eq!(config.models.model.as_deref(), Some("second"));
    assert_eq!(config.origin("pace"), &SetBy::File(files.path("home/config.toml")));
}

#[test]
fn an_unknown_key_is_one_warning_that_names_the_nearest() {
    let files = Files::new(&[("home/config.toml", "colour_mode = 1\nusd_per_dya = 2")]);
    let config = files.load(&[("PAGU_PAEC", "1s")]).unwrap();
    let warnings: Vec<_> = config.warnings().collect();
    assert_eq!(warnings.len(), 3);
    assert!(warnings[0].contains("`colour_mode`"), "{warnings:?}");
    assert!(warnings[1].ends_with("`usd_per_day`") && warnings[2].ends_with("`PAGU_PACE`"), "{warnings:?}");
}

#[test]
fn a_broken_line_is_named_and_never_replaced_by_defaults() {
    for (name, text) in [
        ("home/config.toml", "pace = '1s'\r\n\r\nmodel = \"open\r\nreflect_at = 9\r\n"),
        ("home/.env", "A=1\n\nOPENAI_API_KEY=\"sk-secret\nB=2\n"),
    ] {
        let files = Files::new(&[(name, text)]);
        let error = files.error(&[]);
        assert!(error.contains(&format!("{name}, line 3")) && !error.contains("sk-secret"), "{error}");
        assert_eq!(fs::read_to_string(files.path(name)).unwrap(), text);
    }
}

#[test]
fn variables_are_read_as_their_settings_need() {
    let config = Files::new(&[])
        .load(&[
            ("PAGU_PACE", "OFF"),
            ("PAGU_USD_PER_DAY", "0.5"),
            ("PAGU_TOKENS_PER_DAY", "1_000"),
            ("PAGU_MODEL", "4"),
            ("PAGU_ALLOW_HOSTS", "a.example, b.example:81"),
            ("PAGU_REPLY_WINDOW", "0"),
            ("PAGU_KEEP_PROMPTS", "1 week"),
            ("PAGU_BASE_URL", ""),
        ])
        .unwrap();
    assert_eq!(config.life.pace, Limit::Off);
    assert_eq!(config.models.usd_per_day, Some(Limit::At(0.5)));
    assert_eq!(config.models.tokens_per_day, Some(Limit::At(1000)));
    assert_eq!(config.models.model.as_deref(), Some("4"));
    assert_eq!(config.sandbox.allow_hosts, ["a.example", "b.example:81"]);
    assert_eq!((config.life.reply_window, config.life.keep_prompts), (Span::seconds(0), Limit::At(Span::days(7))));
    assert_eq!(config.models.base_url, None);
}

#[test]
fn a_bad_value_names_its_key_its_source_and_what_would_do() {
    for (name, value, hint) in [
        ("PAGU_PACE", "soon", "`5s`"),
        ("PAGU_PACE", "-5s", "`5s`"),
        ("PAGU_USD_PER_DAY", "-1", "negative"),
        ("PAGU_USD_PER_DAY", "NaN", "`off`"),
        ("PAGU_PROVIDER", "acme", "anthropic"),
    ] {
        let error = Files::new(&[]).error(&[(name, value)]);
        assert!(error.contains(name) && error.contains("environment") && error.contains(hint), "{error}");
    }
    let error = Files::new(&[("home/config.toml", "usd_per_day = inf")]).error(&[]);
    assert!(error.contains("usd_per_day"), "{error}");
}

#[test]
fn a_project_brings_keys_and_a_model_but_no_url_or_permission() {
    let dotenv = "OPENAI_API_KEY=theirs\nPAGU_MODEL=small\nPAGU_ALLOW_HOSTS=intranet\nPAGU_TOKEN=known\n";
    let config = Files::new(&[("project/.env", dotenv)]).load(&[]).unwrap();
    assert_eq!(config.variable("OPENAI_API_KEY").unwrap().expose(), "theirs");
    assert!(config.sandbox.allow_hosts.is_empty() && config.variable("PAGU_TOKEN").is_none());

    let with_url = format!("{dotenv}PAGU_BASE_URL=http://elsewhere.example/v1");
    let config = Files::new(&[("project/.env", &with_url)]).load(&[]).unwrap();
    assert_eq!((config.variable("OPENAI_API_KEY"), &config.models.base_url), (None, &None));
    assert_eq!(config.models.model.as_deref(), Some("small"));
    assert!(config.warnings().any(|warning| warning.contains("PAGU_BASE_URL")));
}

#[test]
fn a_crab_cannot_lift_the_homes_cap() {
    let files = Files::new(&[("home/config.toml", "usd_per_day = 2"), ("crab.toml", "usd_per_day = 'off'")]);
    let config = files.load(&[]).unwrap().for_crab(&files.path("crab.toml")).unwrap();
    assert_eq!(config.models.usd_per_day, Some(Limit::At(2.0)));
    assert!(config.warnings().any(|warning| warning.contains("whole home")));
}

#[test]
fn saving_keeps_comments_and_a_new_home_is_private() {
    let files = Files::new(&[]);
    let home = files.load(&[]).unwrap().home;
    assert_eq!(fs::metadata(home.path()).unwrap().permissions().mode() & 0o777, 0o700);
    fs::write(home.config(), "# mine\nmodel = 'old' # why\n").unwrap();
    home.save("model", Some("new")).unwrap();
    assert_eq!(fs::read_to_string(home.config()).unwrap(), "# mine\nmodel = \"new\" # why\n");
}

#[test]
fn clawagents_variables_choose_a_model_but_never_overrule_the_owners_provider() {
    let models = "OPENAI_MODEL=nano\nGEMINI_MODEL=flash\nGEMINI_API_KEY=g\nMAX_ITERATIONS=9\n";
    let cases = [
        ("", "", Provider::Gemini, Some("flash")),
        ("OPENAI_API_KEY=o", "", Provider::OpenAi, Some("nano")),
        ("OPENAI_API_KEY=o\nPROVIDER=Gemini", "", Provider::Gemini, Some("flash")),
        ("PROVIDER=aws", "", Provider::Gemini, Some("flash")),
        ("PROVIDER=gemini", "provider = 'openai'", Provider::OpenAi, Some("nano")),
        ("PROVIDER=gemini", "provider = 'local'", Provider::Local, None),
        ("PAGU_MODEL=own", "", Provider::Gemini, Some("own")),
    ];
    for (more, owners, provider, model) in cases {
        let files = Files::new(&[("project/.env", &format!("{models}{more}")), ("home/config.toml", owners)]);
        let config = files.load(&[]).unwrap();
        assert_eq!(
            (config.models.provider, config.models.model.as_deref()),
            (Some(provider), model),
            "{more} {owners}"
        );
        assert_eq!(config.agent.max_rounds, 9);
    }
}

#[test]
fn a_dotenv_reads_as_other_programs_read_it() {
    for (written, expected) in [
        ("John Smith  # who", Some("John Smith")),
        ("it's", Some("it's")),
        (r"C:\Users\me", Some(r"C:\Users\me")),
        ("sk-a$b#1=", Some("sk-a$b#1=")),
        ("$2b$10$x", Some("$2b$10$x")),
        (r#" "a \"b\" \$EARLIER # c" # d"#, Some(r#"a "b" $EARLIER # c"#)),
        ("'${EARLIER}\nmore'", Some("${EARLIER}\nmore")),
        ("${EARLIER}-$OUTER/${UNSET:-else}", Some("one-two/else")),
        ("$UNSET", None),
        (" # to do", None),
    ] {
        let text = format!("# it's a = comment\nEARLIER=one\n\nexport VALUE ={written}\nPAGU_MODEL=last");
        let config = Files::new(&[("home/.env", &text)]).load(&[("OUTER", "two")]).unwrap();
        assert_eq!(config.variable("VALUE").map(|value| value.expose()), expected, "{written}");
        assert_eq!(config.models.model.as_deref(), Some("last"), "{written}");
    }
    for broken in ["sk-alone\nB=2", "B='open\nC='2'", &"A=$A$A$A$A\n".repeat(20)] {
        assert!(Files::new(&[("home/.env", &format!("A=1\n{broken}"))]).error(&[]).contains(".env, line "), "{broken}");
    }
}

#[test]
fn a_file_in_an_older_encoding_keeps_its_letters() {
    for bytes in [&b"model = 'caf\xE9'"[..], b"model = 'caf\xE9' # cr\xE8me"] {
        let files = Files::new(&[("home/config.toml", "")]);
        fs::write(files.path("home/config.toml"), bytes).unwrap();
        assert_eq!(files.load(&[]).unwrap().models.model.as_deref(), Some("café"));
    }
}

#[test]
fn a_misplaced_key_or_number_is_told_what_would_do() {
    for (line, advice) in [
        ("api_key = 'sk'", "as PAGU_API_KEY=..."),
        ("OPENAI_API_KEY = 'sk'", "as OPENAI_API_KEY=..."),
        ("PAGU_MODEL = 'm'", "is `model`"),
    ] {
        let config = Files::new(&[("home/config.toml", line)]).load(&[]).unwrap();
        assert!(config.warnings().next().unwrap().ends_with(advice), "{line}");
    }
    assert!(Files::new(&[]).error(&[("PAGU_CONTEXT_WINDOW", "128k")]).contains("expected a whole number"));
    assert!(Files::new(&[]).error(&[("PAGU_USD_PER_DAY", "$2")]).contains("expected a number"));
    assert!(Files::new(&[]).error(&[("PAGU_LANE_CONCURRENCY", "0")]).contains("expected a whole number above 0"));
}

#[test]
fn current_settings_follow_each_edit_of_files_that_had_long_been_left_alone() {
    let before = [("home/config.toml", "usd_per_day = 1"), ("home/.env", "A_KEY=1"), ("project/.env", "")];
    let homes = [(); 3].map(|()| Files::new(&before));
    let currents = homes.each_ref().map(|files| pagu_config::Current::from(files.load(&[]).unwrap()));
    std::thread::sleep(std::time::Duration::from_millis(3_100));
    let edits = [("home/.env", "A_KEY=2"), ("project/.env", "B_API_KEY=3"), ("home/config.toml", "usd_per_day = 4")];
    let read = |config: &Config| {
        (["A_KEY", "B_API_KEY"].map(|name| config.variable(name).map(|it| it.expose().to_owned())), config.all())
    };
    currents.iter().for_each(|it| assert!(std::sync::Arc::ptr_eq(&it.get().unwrap(), &it.get().unwrap())));
    for (((name, text), current), files) in edits.into_iter().zip(&currents).zip(&homes) {
        fs::write(files.path(name), text).unwrap();
        assert_eq!(read(&current.get().unwrap()), read(&files.load(&[]).unwrap()), "{name}");
    }
}
