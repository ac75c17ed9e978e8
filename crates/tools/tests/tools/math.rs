use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn math_is_exact_and_knows_units() {
    let place = Place::in_memory(&[]);
    for (expression, answer) in [
        ("2^100", "1267650600228229401496703205376"),
        ("0.1 + 0.2", "0.3"),
        ("1/3 + 1/6", "0.5"),
        ("15% of 80", "12"),
        ("5 ft to cm", "152.4 cm"),
        ("sqrt(16) * 2 ** 3", "32"),
        ("1/3", "approx. 0.3333333333"),
    ] {
        assert_eq!(place.ok("math", json!({"expression": expression})).await, answer);
    }
    has(&place.failed("math", json!({"expression": "1/0"})).await, "division by zero");
    has(&place.failed("math", json!({"expression": "1 kg + 1 m"})).await, "incompatible");
}

#[tokio::test]
async fn math_without_end_is_an_error() {
    let place = Place::in_memory(&[]);
    has(&place.failed("math", json!({"expression": "f = x: f x; f 1"})).await, "has no end");
    has(&place.failed("math", json!({"expression": "1 << 10^11"})).await, "time limit of 10s");
    has(&place.failed("math", json!({"expression": "(".repeat(1_001)})).await, "1000 characters");
    has(&place.failed("math", json!({"expression": " "})).await, "no value");
}

#[tokio::test]
async fn math_refuses_notation_that_it_would_misread() {
    let place = Place::in_memory(&[]);
    has(&place.failed("math", json!({"expression": "7 // 2"})).await, "floor(7 / 2)");
    for expression in ["1,5 + 1", "0,125 * 8", "round(3.14159,2)", "1.000,50", "1234,567"] {
        has(&place.failed("math", json!({"expression": expression})).await, "comma");
    }
    for (expression, answer) in
        [("floor(7 / 2)", "3"), ("1,200,000.5 * 2", "2400001"), ("3.14159 to 2 dp", "approx. 3.14")]
    {
        assert_eq!(place.ok("math", json!({"expression": expression})).await, answer);
    }
}
