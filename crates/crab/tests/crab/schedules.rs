use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use pagu_crab::{Schedule, time_zone};

fn times(schedule: &str, zone: &str, after: &str, count: usize) -> Vec<String> {
    let after: Timestamp = after.parse().unwrap();
    let schedule = Schedule::parse(schedule, time_zone(zone).unwrap(), after).unwrap();
    let times = std::iter::successors(schedule.after(after), |time| schedule.after(*time));
    times.take(count).map(|time| time.to_string()).collect()
}

#[test]
fn a_fixed_time_runs_once_on_the_days_that_clocks_change() {
    let berlin = |after| times("30 2 * * *", "Europe/Berlin", after, 2);
    assert_eq!(berlin("2027-03-27T12:00:00Z"), ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]);
    assert_eq!(berlin("2027-10-30T12:00:00Z"), ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
    assert_eq!(berlin("2027-10-31T01:10:00Z")[0], "2027-11-01T01:30:00Z", "asked inside the repeated hour");
}

#[test]
fn either_day_field_may_match_and_sunday_has_two_numbers() {
    let after = "2027-01-07T12:00:00Z";
    assert_eq!(times("15 8 * * 1-5", "Asia/Tokyo", after, 2), ["2027-01-07T23:15:00Z", "2027-01-10T23:15:00Z"]);
    for sunday in ["0 9 * * 0", "0 9 * * 7", "0  9 * * Sun"] {
        assert_eq!(times(sunday, "UTC", after, 1), ["2027-01-10T09:00:00Z"]);
    }
    assert_eq!(times("0 9 13 * 1", "UTC", after, 3), [11, 13, 18].map(|day| format!("2027-01-{day}T09:00:00Z")));
}

#[test]
fn intervals_names_and_single_times_mean_what_people_mean() {
    for (schedule, first) in [
        ("@every 2m", "2027-01-07T12:02:00Z"),
        ("@every 90", "2027-01-07T12:01:30Z"),
        ("Every 1h 30m", "2027-01-07T13:30:00Z"),
        ("@hourly", "2027-01-07T13:00:00Z"),
        ("@daily", "2027-01-07T23:00:00Z"),
        ("weekly", "2027-01-09T23:00:00Z"),
        ("in 20 minutes", "2027-01-07T12:20:00Z"),
        ("18:00", "2027-01-07T17:00:00Z"),
        ("6:00", "2027-01-08T05:00:00Z"),
        ("at 6", "2027-01-07T17:00:00Z"),
        ("six", "2027-01-07T17:00:00Z"),
        ("6:30 PM", "2027-01-07T17:30:00Z"),
        ("12am", "2027-01-07T23:00:00Z"),
        ("tomorrow at 9am", "2027-01-08T08:00:00Z"),
        ("at 3pm tomorrow", "2027-01-08T14:00:00Z"),
        ("2027-07-01 18:00", "2027-07-01T16:00:00Z"),
        ("2027-07-01T18:00:00-04:00", "2027-07-01T22:00:00Z"),
    ] {
        assert_eq!(times(schedule, "europe/berlin", "2027-01-07T12:00:00.4Z", 1), [first], "{schedule}");
    }
    assert_eq!(times("18:00", "UTC", "2027-01-07T12:00:00Z", 5).len(), 1);
    assert!(times("0 0 30 2 *", "UTC", "2027-01-07T12:00:00Z", 1).is_empty());
    for bad in ["", "soon", "* * * *", "* * * * * *", "61 * * * *", "*/0 * * * *", "@every 0s", "@reboot", "25:00"] {
        let error = Schedule::parse(bad, TimeZone::UTC, Timestamp::UNIX_EPOCH).unwrap_err().to_string();
        assert!(error.contains("is not a schedule") && error.contains("@every 30m"), "{bad}: {error}");
    }
}

/// A field and the values that it stands for.
fn field(dice: &mut fastrand::Rng, end: i8, is_fixed: bool, likely: i8) -> (String, Vec<i8>) {
    if !is_fixed {
        let step = dice.choice([1, 2, 3, 7]).unwrap();
        return (if step == 1 { "*".into() } else { format!("*/{step}") }, (0..end).step_by(step).collect());
    }
    let values: Vec<_> = (0..dice.usize(1..4)).map(|_| (likely + dice.i8(-1..3)).rem_euclid(end)).collect();
    (values.iter().map(i8::to_string).collect::<Vec<_>>().join(","), values)
}

/// The reference walks real time minute by minute. A wall-clock time fires when the clock first reaches or passes it;
/// a wildcard fires whenever the clock shows a match.
#[test]
fn schedules_agree_with_a_walk_through_every_minute_around_a_clock_change() {
    let zones = [
        "Europe/Berlin",
        "America/New_York",
        "Australia/Lord_Howe",
        "America/Santiago",
        "Pacific/Chatham",
        "Africa/Cairo",
    ];
    let (mut dice, minute) = (fastrand::Rng::with_seed(19), SignedDuration::from_mins(1));
    for _ in 0..300 {
        let zone = time_zone(dice.choice(zones).unwrap()).unwrap();
        let mut changes = zone.following("2020-01-01T00:00:00Z".parse().unwrap());
        let change = changes.nth(dice.usize(..16)).unwrap().timestamp();
        let (fixed_minute, fixed_hour, any_minute) = (dice.u8(..4) > 0, dice.u8(..4) > 0, dice.i8(0..60));
        let (minutes, minute_values) = field(&mut dice, 60, fixed_minute, any_minute);
        let (hours, hour_values) = field(&mut dice, 24, fixed_hour, zone.to_datetime(change).hour() - 1);
        let matches =
            |time: jiff::civil::DateTime| minute_values.contains(&time.minute()) && hour_values.contains(&time.hour());

        let (start, mut expected) = (change - minute * 1_500, Vec::new());
        let mut reached = zone.to_datetime(start);
        for instant in (1..=3_000).map(|count| start + minute * count) {
            let (shown, mut has_passed) = (zone.to_datetime(instant), false);
            while reached < shown {
                reached += minute;
                has_passed |= matches(reached);
            }
            expected.extend((if fixed_minute && fixed_hour { has_passed } else { matches(shown) }).then_some(instant));
        }

        let text = format!("{minutes} {hours} * * *");
        let schedule = Schedule::parse(&text, zone.clone(), start).unwrap();
        let case = format!("`{text}` in {:?} around {change}", zone.iana_name());
        let times = std::iter::successors(schedule.after(start), |time| schedule.after(*time));
        assert_eq!(times.take(expected.len()).collect::<Vec<_>>(), expected, "{case}");
        for _ in 0..10 {
            let asked = change + SignedDuration::from_millis(dice.i64(-7_200_000..7_200_000));
            if let Some(next) = expected.iter().find(|time| **time > asked) {
                assert_eq!(schedule.after(asked), Some(*next), "{case}, after {asked}");
            }
        }
    }
}

/// Said on Thursday 7 January 2027 at 06:00.
fn understood(said: &str) -> String {
    let readings = Schedule::readings(said, time_zone("Asia/Tokyo").unwrap(), "2027-01-06T21:00:00Z".parse().unwrap());
    let spell = |it: &Schedule| if it.recurs() { it.text().into() } else { it.words()[3..].replace(" 2027 at", "") };
    readings.map_or("refused".into(), |readings| readings.iter().map(spell).collect::<Vec<_>>().join(" | "))
}

#[test]
fn every_other_day_keeps_its_time_of_day_and_its_days_whenever_it_is_read() {
    let (zone, instant) = (TimeZone::get("Europe/Berlin").unwrap(), |text: &str| text.parse::<Timestamp>().unwrap());
    let said = Schedule::parse("every other day at 9am", zone.clone(), instant("2027-03-25T06:00:00Z")).unwrap();
    assert_eq!(said.words(), "every 2 days at 09:00, from Thursday 25 March 2027");
    let stored = Schedule::parse(said.text(), zone, instant("2031-01-01T00:00:00Z")).unwrap();
    let times = std::iter::successors(Some(instant("2027-01-01T00:00:00Z")), |time| stored.after(*time));
    let times: Vec<_> = times.skip(1).take(3).map(|time| time.to_string()).collect();
    assert_eq!(times, ["2027-03-25T08:00:00Z", "2027-03-27T08:00:00Z", "2027-03-29T07:00:00Z"]);
    assert_eq!(stored.after(instant("2027-03-30T12:00:00Z")), Some(instant("2027-03-31T07:00:00Z")));
}

#[test]
fn plain_words_are_read_whole_or_asked_about_or_refused() {
    let wrong: Vec<_> = [
        ("on Sunday at 3pm", "Sunday 10 January 15:00"),
        ("tonight at 9", "Thursday 7 January 21:00"),
        ("tonight at 1", "Friday 8 January 01:00"),
        ("tonight at midnight", "Friday 8 January 00:00"),
        ("tomorrow at 3", "Friday 8 January 15:00"),
        ("tomorrow at 3:30", "Friday 8 January 15:30"),
        ("tomorrow at 03:30", "Friday 8 January 03:30"),
        ("tomorrow at 12", "Friday 8 January 12:00"),
        ("tomorrow evening at 7", "Friday 8 January 19:00"),
        ("at 7 in the evening", "Thursday 7 January 19:00"),
        ("this afternoon", "Thursday 7 January 15:00"),
        ("friday 9am", "Friday 8 January 09:00"),
        ("Fri, 9 a.m.", "Friday 8 January 09:00"),
        ("thursday at 5am", "Thursday 14 January 05:00"),
        ("in half an hour", "Thursday 7 January 06:30"),
        ("in an hour and a half", "Thursday 7 January 07:30"),
        ("in 2 hours and 5 minutes", "Thursday 7 January 08:05"),
        ("ten minutes from now", "Thursday 7 January 06:10"),
        ("in 3 days at noon", "Sunday 10 January 12:00"),
        ("the day after tomorrow at half past four", "Saturday 9 January 16:30"),
        ("at quarter to eight", "Thursday 7 January 07:45"),
        ("on the 3rd of March at 10", "Wednesday 3 March 10:00"),
        ("March 3, 2027 5pm", "Wednesday 3 March 17:00"),
        ("on the 2nd", "Tuesday 2 February 09:00"),
        ("2 january", "Sunday 2 January 2028 at 09:00"),
        ("2027-02-01 at 2pm", "Monday 1 February 14:00"),
        ("monday next week", "Monday 11 January 09:00"),
        ("next monday", "Monday 11 January 09:00"),
        ("25/12 8pm", "Saturday 25 December 20:00"),
        ("on weekdays at 9am", "0 9 * * 1-5"),
        ("mon-fri 9am", "0 9 * * 1-5"),
        ("every day at 8", "0 8 * * *"),
        ("daily at 8:15pm", "15 20 * * *"),
        ("every night at 11", "0 23 * * *"),
        ("mondays and thursdays at 7:30", "30 7 * * 1,4"),
        ("every mon-fri at 9 and 5", "0 9,17 * * 1-5"),
        ("every weekend at noon", "0 12 * * 0,6"),
        ("on the 1st of every month", "0 9 1 * *"),
        ("the last friday of every month at 4", "0 16 * * 5L"),
        ("every year on 3 march", "0 9 3 3 *"),
        ("every hour", "@every 1h"),
        ("every half hour", "@every 30m"),
        ("every other day", "@every 2d"),
        ("tomorrow at 6", "Friday 8 January 18:00 | Friday 8 January 06:00"),
        ("next friday at noon", "Friday 8 January 12:00 | Friday 15 January 12:00"),
        ("3/4", "Saturday 3 April 09:00 | Thursday 4 March 09:00"),
        ("every other monday", "@every 14d from 2027-01-11 09:00"),
        ("every 3 weeks on friday at 4", "@every 21d from 2027-01-08 16:00"),
        ("every other day at 5am", "@every 2d from 2027-01-08 05:00"),
        ("every 3 days on friday", "refused"),
        ("every second monday", "refused"),
        ("every 2 days at 9", "@every 2d from 2027-01-07 09:00"),
        ("every day except sunday at 9", "refused"),
        ("monday 8 january", "refused"),
        ("friday at 9 EST", "refused"),
        ("31 february", "refused"),
        ("after lunch", "refused"),
    ]
    .into_iter()
    .map(|(said, right)| (said, right, understood(said)))
    .filter(|(_, right, got)| right != got)
    .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    let question = Schedule::parse("every day at 6", TimeZone::UTC, Timestamp::UNIX_EPOCH).unwrap_err().to_string();
    assert!(question.ends_with("Do you mean every day at 18:00, or every day at 06:00?"), "{question}");
}
