use pagu_crab::{Action, Author, NewJob, Outcome, Run, Workflow};
use pagu_testkit::{ScriptedModel, call, text};
use serde_json::{Value, json};

use crate::{jobs::without_model, tank::Tank};

fn save(tank: &Tank, workflow: &Value) -> Action {
    let workflow = Workflow::parse(workflow.to_string().as_bytes()).unwrap();
    tank.crab.workflows().save(&workflow).unwrap();
    Action::Workflow { name: workflow.name, args: String::new() }
}

async fn run(tank: &Tank, steps: Value, args: &str) -> Run {
    save(tank, &json!({"name": "it", "steps": steps}));
    run_saved(tank, args).await
}

async fn run_saved(tank: &Tank, args: &str) -> Run {
    let id = tank.crab.job_runs().start_action(Action::Workflow { name: "it".into(), args: args.into() }).unwrap().id;
    tank.settle().await;
    tank.crab.job_runs().get(id).unwrap()
}

#[tokio::test]
async fn steps_pass_on_their_results_with_no_model() {
    let tank = without_model();
    let steps = json!([
        {"tool": "math", "args": "{0} + {1}"},
        {"tool": "math", "args": {"expression": "{result}*2"}},
        {"tool": "file_write", "args": "sums/{2}.txt {result} from {args} {{0}}"},
    ]);
    let done = run(&tank, steps, "3 4  today").await;
    assert_eq!((done.outcome, done.calls.len()), (Outcome::Done, 3), "{done:?}");
    assert_eq!(tank.read("sums/today.txt"), "14 from 3 4  today {0}");
    assert!(tank.events("file_dropped").is_empty());

    let short = run_saved(&tank, "3").await;
    assert_eq!((short.outcome, short.calls.len()), (Outcome::Failed, 1));
    assert!(short.output.starts_with("step 1, math: `{1}` needs 2"), "{short:?}");
}

#[tokio::test]
async fn a_value_is_never_parsed() {
    let tank = without_model();
    for value in [r#"a'b"c\ $(touch made) `touch made`; touch made * $HOME"#, "\", \"path\": \"made\"}\n{0} {result}"] {
        for command in
            ["printf %s {args}", "printf %s '{args}'", "printf %s \"{args}\"", "echo \"$(printf %s {args})\""]
        {
            assert_eq!(run(&tank, json!([{"tool": "shell", "args": command}]), value).await.output, value, "{command}");
        }
        let respelled = json!([{"tool": "execute", "args": {"cmd": "printf %s {args}"}}]);
        assert_eq!(run(&tank, respelled, value).await.output, value);
        run(&tank, json!([{"tool": "write_file", "args": r#"{"path": "out", "content": "{args}"}"#}]), value).await;
        assert_eq!(tank.read("out"), value);
    }
    let sum = json!([{"tool": "shell", "args": "echo $(( {args} + 1 ))"}]);
    assert_eq!(run(&tank, sum, "41").await.output, "42");
    assert!(run_saved(&tank, "a[$(touch made)]").await.output.contains("used as a number"));
    assert!(!tank.crab.box_path().join("made").exists());

    // The site has no answer to a search without `q`, which a bare `#` would cut off.
    let fetch = json!([{"tool": "http_get", "args": tank.home.site().0.url("/search?from={args}&q=limpet")}]);
    assert!(run(&tank, fetch, "a&b=c #d").await.output.contains("Limpets"));
}

#[tokio::test]
async fn an_interpreter_gets_the_words_and_the_last_result() {
    let tank = without_model();
    tank.put(".script", "echo \"$# $2 $(cat)\"");
    let steps = json!([{"tool": "math", "args": "6*7"}]);
    save(&tank, &json!({"name": "it", "desc": "", "steps": steps, "interpreter_command": "sh .script"}));
    assert_eq!(run_saved(&tank, "one t;wo").await.output, "2 t;wo 42");
}

#[tokio::test]
async fn steps_obey_the_crabs_policy_and_a_dry_run_changes_nothing() {
    let tank = Tank::new(ScriptedModel::new([]), &[("PAGU_PACE", "off"), ("PAGU_SHELL", "off")]);
    for (tool, args) in [("shell", "touch made"), ("write_file", "../OPERATOR.md x"), ("use_tool", "execute")] {
        assert_eq!(run(&tank, json!([{"tool": tool, "args": args}]), "").await.outcome, Outcome::Failed, "{tool}");
    }
    let steps = json!([{"tool": "math", "args": "6*7"}, {"tool": "write_file", "args": "made {result}"}]);
    let action = save(&tank, &json!({"name": "it", "steps": steps}));
    let report = tank.crab.actions().rehearse(&action, Author::Owner).await.unwrap();
    assert_eq!(report.output, r#"would call write_file {"path":"made","content":"42"}"#);

    let dry = Tank::new(ScriptedModel::new([]), &[("PAGU_PACE", "off"), ("PAGU_DRY_RUN", "true")]);
    assert_eq!(run(&dry, steps, "").await.output, report.output);
    assert!(!tank.crab.box_path().join("made").exists() && !dry.crab.box_path().join("made").exists());
}

#[tokio::test]
async fn a_crab_writes_and_runs_its_own_workflows_but_not_its_owners() {
    let using = |tool, arguments| call("use_tool", json!({"tool": tool, "arguments": arguments}));
    let add = |name| using("add_workflow", json!({"name": name, "steps": [{"tool": "math", "args": "{0}*2"}]}));
    let run = using("run_workflow", json!({"name": "double", "args": "21"}));
    let tank = Tank::quiet([add("OWNED"), add("double"), run, text("Done.")]);
    let owned = save(&tank, &json!({"name": "owned", "steps": [{"tool": "ls"}]}));
    tank.say("Double 21.");
    tank.settle().await;
    assert!(tank.told()[1].contains("only your owner") && tank.told()[3].contains("42"), "{:?}", tank.told());

    tank.crab.jobs().add(NewJob::new("@daily", owned)).unwrap();
    assert!(tank.crab.workflows().remove("owned").unwrap_err().to_string().contains("job-1"));
}
